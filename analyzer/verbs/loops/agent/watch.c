/* In the program: counts the iterations of a random few of a loop's entries, and picks those to
 * replay. */
#include "verbs/loops/agent/agent.h"

#include "format/arch.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TICK_TRIPS (1 << 18)
/* Entries after the last counted one are missed, so a gap is a small part of those so far. */
#define GAP_DIVISOR 16
#define LONGEST_GAP 1024U
#define NAP_NS 2000000
#define MOST_NAPS 10000

ParspanAgentLoop parspan_agent_loops[PARSPAN_MAX_LOOPS];

static __thread __attribute__((tls_model("initial-exec")))
ParspanWatchCounters all_counters[PARSPAN_MAX_LOOPS];
/* The process that is capturing, so that a fork of it does not inherit the lock. */
static pid_t capturing;

intptr_t parspan_agent_find_counters(size_t index) {
  return (char *)&all_counters[index] - parspan_arch_thread_pointer();
}

/* A fixed gap could keep step with the loop around this one. */
static uint64_t choose_gap(uint64_t entries) {
  uint64_t scrambled = entries * UINT64_C(0x9e3779b97f4a7c15);
  scrambled = (scrambled ^ scrambled >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
  return (scrambled >> 32) % (MIN(entries / GAP_DIVISOR, LONGEST_GAP) + 1);
}

/* A counted entry stands for itself and for those that were skipped before it. */
static void count_entry(ParspanFindings *findings, ParspanWatchCounters *counters) {
  counters->weight = counters->gap + 1;
  counters->entries += counters->weight;
  counters->gap = choose_gap(counters->entries);
  counters->skip = (int64_t)counters->gap;
  counters->trips = 0;
  __atomic_add_fetch(&findings->entries, counters->weight, __ATOMIC_RELAXED);
}

static void count_trips(ParspanFindings *findings, ParspanWatchCounters *counters) {
  uint64_t trips = (uint64_t)(TICK_TRIPS - counters->left);
  counters->trips += trips;
  __atomic_add_fetch(&findings->iterations, trips * counters->weight, __ATOMIC_RELAXED);
}

/* A race between threads can lose an extreme, and nothing more. */
static void count_exit(ParspanFindings *findings, uint64_t trips) {
  if (trips > findings->most_trips)
    findings->most_trips = trips;
  if (trips < findings->least_trips || !findings->least_trips)
    findings->least_trips = trips;
}

/* Captures are a quarter of the run apart, as the last one lets its length be guessed. A loop is
 * often slower in the program than in a replay, so the first few come sooner. */
static void plan_next(ParspanAgentLoop *loop, const ParspanCapture *last) {
  uint64_t trip_ps =
      last->time_ps[PARSPAN_CACHE_WARM][PARSPAN_VARIANT_REFERENCE] / MAX(last->trips, 1);
  uint64_t total = trip_ps ? loop->plan->sampled_ns * 1000 / trip_ps : 0;
  loop->step = MAX(7 * last->position, total / 64) + 1;
  loop->step = total ? MIN(loop->step, total / 4 + 1) : loop->step;
  loop->due = last->position + loop->step;
}

/* The middle of an entry will do only if no start has come for a long time. */
static bool is_due(const ParspanAgentLoop *loop, bool is_start) {
  const ParspanFindings *findings = &loop->plan->findings;
  return findings->n_captures < PARSPAN_MAX_CAPTURES &&
         __atomic_load_n(&findings->iterations, __ATOMIC_RELAXED) >=
             loop->due + (is_start ? 0 : loop->step);
}

/* Other threads rest meanwhile, which keeps them from disturbing the replays. The system call is
 * made directly, since libc's is a point of cancellation. */
static void await_capture(pid_t self) {
  for (int i = 0; i < MOST_NAPS && __atomic_load_n(&capturing, __ATOMIC_ACQUIRE) == self; i++)
    syscall(SYS_nanosleep, &(struct timespec){0, NAP_NS}, NULL);
}

static void consider_capture(ParspanAgentLoop *loop, pid_t self, bool is_start,
                             const ParspanRegisters *registers, const void *vectors) {
  await_capture(self);
  if (!is_due(loop, is_start) || __atomic_exchange_n(&capturing, self, __ATOMIC_ACQUIRE) == self)
    return;
  ParspanFindings *findings = &loop->plan->findings;
  if (is_due(loop, is_start)) {
    ParspanCapture *capture = &findings->captures[findings->n_captures++];
    capture->position = findings->iterations;
    capture->is_middle = !is_start;
    parspan_agent_capture(loop, registers, vectors, capture);
    plan_next(loop, capture);
  }
  __atomic_store_n(&capturing, 0, __ATOMIC_RELEASE);
}

static bool claim(ParspanFindings *findings, pid_t self) {
  int32_t owner = __atomic_load_n(&findings->owner, __ATOMIC_RELAXED);
  return owner == self ||
         __atomic_compare_exchange_n(&findings->owner, &(int32_t){0}, self, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED) ||
         __atomic_load_n(&findings->owner, __ATOMIC_RELAXED) == self;
}

static void watch(ParspanAgentLoop *loop, ParspanWatchCounters *counters, unsigned hook,
                  const ParspanRegisters *registers, const void *vectors) {
  ParspanFindings *findings = &loop->plan->findings;
  pid_t self = getpid();
  if (!claim(findings, self)) {
    counters->skip = INT64_MAX;
    return;
  }
  (hook == PARSPAN_HOOK_ENTER ? count_entry : count_trips)(findings, counters);
  if (hook == PARSPAN_HOOK_LEAVE)
    count_exit(findings, counters->trips);
  else
    consider_capture(loop, self, hook == PARSPAN_HOOK_ENTER, registers, vectors);
}

/* Unlike libc's, this holds back cancellation too. */
static uint64_t swap_signal_mask(uint64_t mask) {
  uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
  return old;
}

/* Signals wait: a handler may run the loop too, or jump away and leave the other threads resting.
 */
void parspan_agent_on_hook(const ParspanRegisters *registers, const void *vectors) {
  size_t index = registers->word / PARSPAN_N_HOOKS;
  int saved = errno;
  uint64_t mask = swap_signal_mask(UINT64_MAX);
  watch(&parspan_agent_loops[index], &all_counters[index], registers->word % PARSPAN_N_HOOKS,
        registers, vectors);
  all_counters[index].left = TICK_TRIPS;
  swap_signal_mask(mask);
  errno = saved;
}
