/* Asks the kernel which events it can count, and which of them at once. */
#include "launcher/events/events.h"

#include "format/arch.h"
#include "launcher/cpus.h"
#include "record/counter.h"

#include <errno.h>
#include <sys/resource.h>

static const char *check_software(const ParspanCountable *event) {
  if (event->config[0] == PERF_COUNT_SW_CPU_CLOCK || event->config[0] == PERF_COUNT_SW_TASK_CLOCK)
    return "that is the work, which every profile has";
  if (event->exclude_user || event->exclude_kernel)
    return "a software event takes no :u or :k";
  if (!parspan_software_event_find(event->name))
    return "the kernel keeps no total of it for a thread";
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt ? NULL : "this kernel or sandbox keeps no counts for a thread";
}

static const char *explain(int error) {
  switch (error) {
  case EACCES:
  case EPERM:
  case ENOSYS:
    return "perf_event is forbidden here";
  case ENOENT:
  case ENODEV:
  case EOPNOTSUPP:
    return "this machine exposes no counter for it";
  case EINVAL:
    return "the kernel cannot count it for a single thread";
  default:
    return g_strerror(error);
  }
}

/* An event of a hybrid processor counts on only one kind of core. Binds this thread to one. */
static bool move_to_where_it_counts(const ParspanCountable *event, const ParspanCpus *allowed) {
  bool counts = false;
  for (unsigned cpu = 0; cpu < PARSPAN_MOST_CPUS && !counts; cpu++) {
    if (!parspan_cpus_has(allowed, cpu))
      continue;
    parspan_cpus_bind_to(cpu);
    ParspanCounter counter;
    parspan_counter_open_event(&counter, event);
    counts = counter.page && counter.page->index;
    parspan_counter_close(&counter);
  }
  return counts;
}

static const char *check_cpus(const ParspanCountable *event) {
  ParspanCpus allowed = parspan_cpus_allowed();
  bool counts = move_to_where_it_counts(event, &allowed);
  parspan_cpus_bind(&allowed);
  return counts ? NULL : "none of the CPUs that the program may use has a free counter for it";
}

const char *parspan_event_check(ParspanCountable *event) {
  if (parspan_countable_is_software(event))
    return check_software(event);
  ParspanCounter counter;
  int error = parspan_counter_open_event(&counter, event);
  if ((error == EACCES || error == EPERM) && !event->exclude_user && !event->exclude_kernel) {
    event->exclude_kernel = true;
    error = parspan_counter_open_event(&counter, event);
    if (!error)
      g_strlcat(event->name, ":u", sizeof event->name);
  }
  if (!counter.page)
    return explain(error);
  bool is_readable = PARSPAN_ARCH_HAS_RDPMC && counter.page->cap_user_rdpmc;
  parspan_counter_close(&counter);
  return is_readable ? check_cpus(event) : "it cannot be read from user space";
}

/* Opens them as the recorder will. The kernel's own test of a group knows nothing of counters that
 * others hold, such as the watchdog's. */
static bool fits(const ParspanCountables *share, bool with_cycles) {
  ParspanCounter clock = {0};
  ParspanCounter counters[PARSPAN_MAX_EVENTS] = {0};
  if (with_cycles)
    parspan_counter_open(&clock, false);
  for (size_t i = 0; i < share->count; i++)
    if (!parspan_countable_is_software(&share->at[i]))
      parspan_counter_open_event(&counters[i], &share->at[i]);
  bool all_run = !clock.page || clock.page->index;
  for (size_t i = 0; i < share->count; i++)
    all_run &= parspan_countable_is_software(&share->at[i]) ||
               (counters[i].page && counters[i].page->index);
  for (size_t i = 0; i < share->count; i++)
    parspan_counter_close(&counters[i]);
  parspan_counter_close(&clock);
  return all_run;
}

/* The first share that it fits, or else a new one. */
static void place(GArray *shares, const ParspanCountables *software, const ParspanCountable *event,
                  bool with_cycles) {
  for (guint i = 0; i < shares->len; i++) {
    ParspanCountables trial = g_array_index(shares, ParspanCountables, i);
    if (parspan_countables_add(&trial, event) && fits(&trial, with_cycles)) {
      g_array_index(shares, ParspanCountables, i) = trial;
      return;
    }
  }
  g_array_append_vals(shares, software, 1);
  parspan_countables_add(&g_array_index(shares, ParspanCountables, shares->len - 1), event);
}

GArray *parspan_events_share(const GArray *events, bool with_cycles) {
  const ParspanCountable *all = (const ParspanCountable *)events->data;
  ParspanCountables software = {0};
  for (guint i = 0; i < events->len; i++)
    if (parspan_countable_is_software(&all[i]))
      parspan_countables_add(&software, &all[i]);
  GArray *shares = g_array_new(FALSE, FALSE, sizeof(ParspanCountables));
  ParspanCpus allowed = parspan_cpus_allowed();
  for (guint i = 0; i < events->len; i++) {
    if (parspan_countable_is_software(&all[i]))
      continue;
    move_to_where_it_counts(&all[i], &allowed);
    place(shares, &software, &all[i], with_cycles);
    parspan_cpus_bind(&allowed);
  }
  return shares->len ? shares : g_array_append_val(shares, software);
}
