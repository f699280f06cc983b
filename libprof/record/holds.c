#include "record/holds.h"

#include "record/jiffy.h"
#include "record/process.h"

#include <sys/param.h>

/* A thread's pace is judged after each round of this many logged holds. */
#define ROUND 64U
/* With a hold in every this many nanoseconds or more, logging them all costs a few percent. */
#define SLOW_PACE_NS 2000.0
/* At a faster pace, about one is logged in this time. */
#define GAP_NS 8000.0
#define WIDEST_GAP 1024.0
/* A site's first holds are all logged. Its mean is over about as many. */
#define FIRST_HOLDS 32U
/* A sample would miss rare long holds. So after one, the site logs a hold for every so many of its
 * nanoseconds, which costs less than that hold did. If the same lock is held long again, it logs
 * more: long holds that are rarer still then add only a few nanoseconds to the mean. */
#define NS_AFTER_LONG 128.0
#define NS_AFTER_SECOND_LONG 16.0
#define MOST_TO_LOG 4e6

PARSPAN_THREAD_LOCAL ParspanHoldCounter parspan_hold_counter;
ParspanLockUser parspan_lock_users[256];

void parspan_holds_init(ParspanThread *thread) {
  static const uint32_t still;
  parspan_hold_counter = (ParspanHoldCounter){.jiffy_word = &still, .sites = thread->holds.sites};
  thread->holds.random = thread->stream;
}

static double to_ns(uint64_t ticks) {
  return (double)ticks / parspan_process.ticks_per_ns;
}

static void begin_round(ParspanThread *thread) {
  thread->holds.round_ticks = thread->last_ticks;
  thread->holds.round_logged = 0;
  thread->holds.round_counted = 0;
}

/* Each sign of a rival keeps the next round's holds logged, with their waits. */
static void note_rival(ParspanThread *thread) {
  thread->holds.mean_gap = 0;
  parspan_hold_counter.to_count = 0;
  begin_round(thread);
}

static void end_round(ParspanThread *thread) {
  ParspanHolds *holds = &thread->holds;
  double pace_ns =
      to_ns(thread->last_ticks - holds->round_ticks) / (double)(ROUND + holds->round_counted);
  holds->mean_gap =
      pace_ns < SLOW_PACE_NS ? (uint32_t)MIN(GAP_NS / MAX(pace_ns, 1), WIDEST_GAP) : 0;
  begin_round(thread);
  if (holds->mean_gap)
    parspan_hold_counter.jiffy_word = parspan_jiffy_find();
}

/* A fixed gap could keep in step with the program's loops. */
static int32_t draw_gap(ParspanHolds *holds) {
  holds->random = holds->random * UINT64_C(6364136223846793005) + 1;
  return (int32_t)((holds->random >> 32) * (2 * holds->mean_gap + 1) >> 32);
}

/* Of two rivals for a place, the one with fewer timings goes. */
static ParspanLockSite *site_for(ParspanHolds *holds, const ParspanTaken *taken) {
  size_t index = parspan_lock_site_index(taken->caller);
  ParspanLockSite *site = &holds->sites[index];
  ParspanLockSite *other = &holds->sites[index ^ 1];
  if (site->caller != taken->caller &&
      (other->caller == taken->caller || other->timings < site->timings))
    site = other;
  if (site->caller != taken->caller || site->site != taken->site)
    *site = (ParspanLockSite){.caller = taken->caller, .to_log = FIRST_HOLDS, .site = taken->site};
  site->is_shared = taken->is_shared;
  site->lock = (uintptr_t)taken->lock;
  return site;
}

static ParspanOpenHold *find_open(ParspanHolds *holds, const void *lock) {
  for (uint32_t i = holds->depth; i > 0; i--)
    if (holds->open[i - 1].lock == lock)
      return &holds->open[i - 1];
  return NULL;
}

bool parspan_hold_is_open(ParspanThread *thread, const void *lock) {
  return parspan_hold_counter.top_lock == lock || find_open(&thread->holds, lock);
}

/* Where there is no room, other threads may have released those locks, so they are let go. A signal
 * handler may take a lock at any point, so the depth is read once. */
static ParspanOpenHold *push_open(ParspanHolds *holds, ParspanOpenHold hold) {
  uint32_t depth = holds->depth;
  if (depth >= PARSPAN_MOST_HOLDS) {
    holds->forgotten += depth;
    depth = 0;
  }
  holds->depth = depth + 1;
  holds->open[depth] = hold;
  return &holds->open[depth];
}

static void clear_top(ParspanHolds *holds) {
  const void *lock = parspan_hold_counter.top_lock;
  parspan_hold_counter.top_lock = NULL;
  if (lock)
    push_open(holds, (ParspanOpenHold){.lock = lock,
                                       .site = parspan_hold_counter.top_site,
                                       .since_ticks = holds->jiffy_ticks,
                                       .preempted_ticks = holds->jiffy_preempted_ticks,
                                       .jiffy = parspan_hold_counter.jiffy});
}

void parspan_hold_forgo_try(ParspanThread *thread) {
  clear_top(&thread->holds);
}

/* The next event takes the slow path, which writes the HOLDS record. */
static void make_pending(ParspanThread *thread, ParspanLockSite *site) {
  ParspanHolds *holds = &thread->holds;
  uint32_t count = holds->n_pending;
  if (site->is_pending || count >= PARSPAN_MOST_PENDING)
    return;
  if (count + 1 == PARSPAN_MOST_PENDING)
    parspan_hold_counter.to_count = 0;
  holds->pending[count] = site;
  holds->n_pending = count + 1;
  site->is_pending = true;
  thread->inline_limit = NULL;
}

void parspan_hold_count(ParspanThread *thread, ParspanLockSite *site, const void *lock) {
  clear_top(&thread->holds);
  make_pending(thread, site);
  site->quick_caller = site->is_pending ? site->caller : NULL;
  parspan_hold_put_on_top(site, lock);
}

static void add_timing(ParspanLockSite *site, uint64_t ticks) {
  site->timings += site->timings < FIRST_HOLDS;
  site->mean_ticks += ((float)ticks - site->mean_ticks) / (float)site->timings;
  site->to_log -= site->to_log > 0;
}

/* Neither logging nor reading the clock is to be multiplied by the number of holds. */
static uint64_t start_timing(void) {
  uint64_t first = parspan_arch_ticks();
  uint64_t second = parspan_arch_ticks();
  return second + (second - first);
}

/* A lock that the thread holds already is held no longer for being taken again. */
static void open_hold(ParspanThread *thread, const ParspanTaken *taken) {
  ParspanHolds *holds = &thread->holds;
  ParspanLockSite *site = site_for(holds, taken);
  bool is_again = find_open(holds, taken->lock);
  if (is_again)
    add_timing(site, 0);
  bool is_timed = !is_again && !taken->has_waited;
  ParspanOpenHold *hold = push_open(
      holds, (ParspanOpenHold){.lock = taken->lock,
                               .site = site,
                               .since_ticks = thread->last_ticks,
                               .preempted_ticks = thread->preempted_ticks,
                               .jiffy = is_timed ? PARSPAN_HOLD_TIMED : PARSPAN_HOLD_LOGGED});
  if (is_timed && holds->mean_gap && site->to_log <= FIRST_HOLDS)
    hold->since_ticks = start_timing();
}

void parspan_hold_log(ParspanThread *thread, const ParspanTaken *taken) {
  ParspanHolds *holds = &thread->holds;
  uint8_t *at =
      parspan_event_open(thread, taken->is_shared ? PARSPAN_EVENT_LOCK_SHARED : PARSPAN_EVENT_LOCK);
  at = parspan_address_put(thread, parspan_varint_put(at, taken->site), (uintptr_t)taken->lock);
  clear_top(holds);
  if (taken->has_waited)
    note_rival(thread);
  if (++holds->round_logged == ROUND)
    end_round(thread);
  if (holds->mean_gap && parspan_hold_counter.to_count <= 0)
    parspan_hold_counter.to_count = draw_gap(holds);
  parspan_hold_counter.jiffy = *parspan_hold_counter.jiffy_word;
  holds->jiffy_ticks = thread->last_ticks;
  holds->jiffy_preempted_ticks = thread->preempted_ticks;
  open_hold(thread, taken);
  parspan_event_commit(thread, at);
}

/* Call after the event that ends it. Returns its ticks, less those without a CPU. */
static uint64_t judge_long(const ParspanThread *thread, const ParspanOpenHold *hold,
                           uint64_t ticks) {
  ParspanLockSite *site = hold->site;
  ticks -= MIN(ticks, thread->preempted_ticks - hold->preempted_ticks);
  if (ticks <= thread->long_ticks)
    return ticks;
  double each_ns = site->long_lock == hold->lock ? NS_AFTER_SECOND_LONG : NS_AFTER_LONG;
  site->to_log = (uint32_t)MAX(MIN(to_ns(ticks) / each_ns, MOST_TO_LOG), site->to_log);
  site->long_lock = hold->lock;
  return ticks;
}

static void end_logged(ParspanThread *thread, const ParspanOpenHold *hold, uint64_t now) {
  uint8_t *at = parspan_event_open_at(thread, PARSPAN_EVENT_UNLOCK, now);
  parspan_event_commit(thread, parspan_address_put(thread, at, (uintptr_t)hold->lock));
  uint64_t ticks = now - MIN(now, hold->since_ticks);
  if (ticks > thread->long_ticks)
    judge_long(thread, hold, ticks);
  else if (hold->jiffy == PARSPAN_HOLD_TIMED)
    add_timing(hold->site, ticks);
}

/* It began within a jiffy of the last logged one, so only the length of a far longer one is known.
 */
static void end_across_jiffy(ParspanThread *thread, const ParspanOpenHold *hold, uint64_t now) {
  uint64_t ticks = now - MIN(now, hold->since_ticks);
  if (ticks <= thread->long_ticks)
    return;
  parspan_emit_at(thread, PARSPAN_EVENT_TICK, now);
  ticks = judge_long(thread, hold, ticks);
  if (to_ns(ticks) > 2 * (double)parspan_jiffy_ns()) {
    hold->site->long_ticks = ticks;
    make_pending(thread, hold->site);
    parspan_emit(thread, PARSPAN_EVENT_TICK);
  }
}

bool parspan_hold_end(ParspanThread *thread, const void *lock, const void *caller) {
  ParspanHolds *holds = &thread->holds;
  clear_top(holds);
  ParspanOpenHold *found = find_open(holds, lock);
  if (!found && !holds->forgotten)
    return false;
  if (!found) { /* a release is often a tail call, which makes the runtime its caller */
    holds->forgotten -= !parspan_address_is_in_runtime(caller);
    parspan_emit_address(thread, PARSPAN_EVENT_UNLOCK, 0, (uintptr_t)lock);
    return true;
  }
  bool is_brief = found->jiffy == *parspan_hold_counter.jiffy_word;
  uint64_t now = is_brief ? 0 : parspan_arch_ticks();
  ParspanOpenHold hold = *found;
  for (holds->depth--; found < holds->open + holds->depth; found++)
    found[0] = found[1];
  if (hold.jiffy >= PARSPAN_HOLD_LOGGED)
    end_logged(thread, &hold, now);
  else if (!is_brief)
    end_across_jiffy(thread, &hold, now);
  return true;
}

void parspan_lock_claim(ParspanThread *thread, const void *lock) {
  if (parspan_lock_is_claimed(thread, lock))
    return;
  __atomic_store_n(&parspan_lock_user(lock)->thread, thread, __ATOMIC_RELAXED);
  note_rival(thread);
}

static uint8_t *put_site(ParspanLockSite *site, uint8_t *at, uint64_t elapsed_ticks) {
  site->owed_ticks += (float)site->counted * site->mean_ticks;
  uint64_t ticks = (uint64_t)MAX(MIN(site->owed_ticks, (float)elapsed_ticks), 0);
  site->owed_ticks -= (float)ticks;
  at = parspan_varint_put(at, site->site);
  at = parspan_varint_put(at, 2 * site->counted + site->is_mixed);
  at = parspan_varint_put(at, MIN(ticks + site->long_ticks, UINT64_C(1) << 48));
  at = parspan_varint_put(at, site->is_shared ? 0 : site->lock);
  site->counted = 0;
  site->long_ticks = 0;
  site->is_mixed = false;
  site->is_pending = false;
  site->quick_caller = NULL;
  return at;
}

/* The length always has two bytes, so that the fields can be written in their place. */
uint8_t *parspan_holds_put(ParspanThread *thread, uint8_t *at, uint64_t elapsed_ticks) {
  ParspanHolds *holds = &thread->holds;
  uint8_t *end = at + 3;
  clear_top(holds); /* after an event, its release may have more to do */
  for (uint32_t i = 0; i < holds->n_pending; i++) {
    holds->round_counted += holds->pending[i]->counted;
    end = put_site(holds->pending[i], end, elapsed_ticks);
  }
  holds->n_pending = 0;
  size_t length = (size_t)(end - at - 3);
  at[0] = PARSPAN_RECORD_HOLDS;
  at[1] = (uint8_t)(length | 0x80);
  at[2] = (uint8_t)(length >> 7);
  return end;
}
