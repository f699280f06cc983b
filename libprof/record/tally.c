/* Software events come from getrusage(), not from perf_event: that may be forbidden, needs a
 * descriptor to be read, and counts no switch or migration for a user who may not see the kernel.
 */
#include "record/tally.h"

#include "record/guest.h"
#include "record/machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define MIGRATIONS_LABEL "\nse.nr_migrations"

static bool is_software(const ParspanTally *tally, size_t event) {
  return parspan_countable_is_software(&tally->events->at[event]);
}

void parspan_tally_init(ParspanTally *tally, const ParspanCountables *events) {
  *tally = (ParspanTally){.events = events};
  for (size_t i = 0; i < events->count; i++) {
    tally->has_software |= is_software(tally, i);
    tally->has_hardware |= !is_software(tally, i);
    tally->has_migrations |= events->at[i].role == PARSPAN_ROLE_MIGRATIONS;
    tally->missed |= (uint32_t)!is_software(tally, i) << i;
  }
}

void parspan_tally_open(ParspanTally *tally) {
  for (size_t i = 0; i < tally->events->count; i++)
    if (!is_software(tally, i))
      parspan_counter_open_event(&tally->counters[i], &tally->events->at[i]);
}

void parspan_tally_close(ParspanTally *tally) {
  for (size_t i = 0; i < tally->events->count; i++)
    parspan_counter_close(&tally->counters[i]);
}

void parspan_tally_read_hardware(ParspanTally *tally, ParspanReadPmc read_pmc) {
  for (size_t i = 0; tally->has_hardware && i < tally->events->count; i++) {
    uint64_t count;
    if (parspan_counter_advance(&tally->counters[i], read_pmc, &count))
      tally->counts[i] += count;
    else
      tally->missed |= (uint32_t)!is_software(tally, i) << i;
  }
}

void parspan_tally_skip_hardware(ParspanTally *tally, ParspanReadPmc read_pmc) {
  for (size_t i = 0; tally->has_hardware && i < tally->events->count; i++)
    parspan_counter_advance(&tally->counters[i], read_pmc, &(uint64_t){0});
}

/* Without the scheduler's own count, only a change of CPU between two readings shows. */
static void find_migrations(ParspanUsage *usage) {
  char text[640];
  char path[PARSPAN_THREAD_PATH_SIZE];
  int cpu_plus_one = sched_getcpu() + 1;
  parspan_thread_path("sched", path);
  parspan_small_file_read(path, text, sizeof text);
  const char *label = strstr(text, MIGRATIONS_LABEL);
  const char *colon = label ? strchr(label, ':') : NULL;
  uint64_t total =
      colon ? strtoull(colon + 1, NULL, 10) - usage->own_migrations
            : usage->migrations + (usage->cpu_plus_one && usage->cpu_plus_one != cpu_plus_one);
  usage->migrations = total > usage->migrations ? total : usage->migrations;
  usage->cpu_plus_one = sched_getcpu() + 1;
  usage->own_migrations += usage->cpu_plus_one != cpu_plus_one;
}

static uint64_t switches_in(const struct rusage *usage) {
  return (uint64_t)usage->ru_nvcsw + (uint64_t)usage->ru_nivcsw;
}

/* A thread cannot migrate without being switched out. */
static bool update_usage(ParspanTally *tally) {
  PARSPAN_VISIT();
  struct rusage now;
  if (getrusage(RUSAGE_THREAD, &now) != 0)
    return false;
  ParspanUsage *usage = &tally->usage;
  uint64_t switches = switches_in(&now) - usage->own_switches;
  if (tally->has_migrations && (switches != usage->switches || !usage->cpu_plus_one)) {
    find_migrations(usage);
    struct rusage after = now;
    getrusage(RUSAGE_THREAD, &after);
    usage->own_switches += switches_in(&after) - switches_in(&now);
  }
  usage->minor_faults = (uint64_t)now.ru_minflt;
  usage->major_faults = (uint64_t)now.ru_majflt;
  usage->switches = switches;
  return true;
}

static uint64_t total_of(const ParspanUsage *usage, const ParspanCountable *event) {
  switch (event->config[0]) {
  case PERF_COUNT_SW_PAGE_FAULTS_MIN:
    return usage->minor_faults;
  case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
    return usage->major_faults;
  case PERF_COUNT_SW_CONTEXT_SWITCHES:
    return usage->switches;
  case PERF_COUNT_SW_CPU_MIGRATIONS:
    return usage->migrations;
  default:
    return usage->minor_faults + usage->major_faults;
  }
}

void parspan_tally_read_software(ParspanTally *tally) {
  if (!tally->has_software)
    return;
  ParspanUsage before = tally->usage;
  bool is_known = update_usage(tally);
  for (size_t i = 0; i < tally->events->count; i++) {
    const ParspanCountable *event = &tally->events->at[i];
    if (is_software(tally, i)) {
      tally->counts[i] += total_of(&tally->usage, event) - total_of(&before, event);
      tally->missed |= (uint32_t)!is_known << i;
    }
  }
}

void parspan_tally_skip_software(ParspanTally *tally) {
  if (tally->has_software)
    update_usage(tally);
}

uint8_t *parspan_tally_put(ParspanTally *tally, uint8_t *at) {
  ParspanField fields[PARSPAN_MAX_EVENTS];
  bool has_news = false;
  for (size_t i = 0; i < tally->events->count; i++) {
    fields[i] = PARSPAN_NUMBER(tally->missed >> i & 1 ? 0 : tally->counts[i] + 1);
    has_news |= fields[i].number != 1;
    tally->counts[i] = 0;
  }
  tally->missed = 0;
  return has_news ? parspan_record_put(at, PARSPAN_RECORD_COUNTS, fields, tally->events->count)
                  : at;
}
