/* Critical sections, OpenMP locks and ordered blocks. */
#include "callbacks.h"

#include "record/holds.h"

static ParspanSiteKind site_kind(ompt_mutex_t kind) {
  switch (kind) {
  case ompt_mutex_critical:
    return PARSPAN_SITE_CRITICAL;
  case ompt_mutex_atomic:
    return PARSPAN_SITE_ATOMIC;
  case ompt_mutex_lock:
  case ompt_mutex_test_lock:
  case ompt_mutex_nest_lock:
  case ompt_mutex_test_nest_lock:
    return PARSPAN_SITE_LOCK;
  default:
    parspan_omp_notice_unknown("mutex kind", kind);
    return PARSPAN_SITE_UNKNOWN;
  }
}

/* Ordered blocks run in the order of their iterations, so counting them gives each its place. */
static void enter_ordered(ParspanThread *thread) {
  ParspanFrame *frame = parspan_omp.frame;
  __auto_type slot = &frame->region->tickets[frame->constructs % PARSPAN_TICKET_SLOTS];
  if (slot->construct != frame->constructs) {
    slot->construct = frame->constructs;
    slot->count = 0;
  }
  frame->ticket = slot->count++;
  if (frame->ticket == 0)
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
  else
    parspan_emit1(thread, PARSPAN_EVENT_AWAIT, frame->ticket - 1);
}

static bool is_block(ompt_mutex_t kind) {
  return kind == ompt_mutex_critical || kind == ompt_mutex_atomic;
}

static const void *caller_of(const void *address) {
  return parspan_omp.hints.lock.call ? parspan_omp.hints.lock.call : address;
}

PARSPAN_OTHER_CASES static void log_acquire(ompt_mutex_t kind, const void *lock) {
  bool ordered = kind == ompt_mutex_ordered;
  ParspanThread *thread = ordered ? parspan_libomp_team_recorder() : parspan_omp_recorder();
  if (thread && is_block(kind))
    parspan_lock_claim(thread, lock);
  if (thread && ordered)
    parspan_emit(thread, PARSPAN_EVENT_WAIT);
  else if (thread && !(kind == ompt_mutex_nest_lock && parspan_hold_is_open(thread, lock)))
    parspan_emit_lock_attempt(thread);
}

/* The wrappers count the holds of OpenMP's locks, which they can try first. */
static void on_acquire(ompt_mutex_t kind, unsigned hint, unsigned implementation, ompt_wait_id_t id,
                       const void *address) {
  const void *lock = (const void *)id;
  if (parspan_omp.counts_hold)
    return;
  const void *caller = caller_of(address);
  ParspanThread *thread = parspan_thread;
  if (!is_block(kind) || !caller ||
      !((parspan_lock_is_claimed(thread, lock) && parspan_hold_try_count(caller, lock)) ||
        parspan_hold_count_untried(thread, caller, lock))) {
    log_acquire(kind, lock);
    return;
  }
  parspan_omp.counts_hold = true;
  parspan_omp.hints.lock.call = NULL;
}

PARSPAN_OTHER_CASES static void log_acquired(ompt_mutex_t kind, const void *lock,
                                             const void *address) {
  bool ordered = kind == ompt_mutex_ordered;
  ParspanThread *thread = ordered ? parspan_libomp_team_recorder() : parspan_omp_recorder();
  if (thread && ordered)
    enter_ordered(thread);
  if (!thread || ordered)
    return;
  ParspanTaken taken = {.caller = caller_of(address), .lock = lock};
  taken.site = parspan_omp_take_site(site_kind(kind), &parspan_omp.hints.lock, address);
  if (is_block(kind))
    parspan_lock_claim(thread, lock);
  parspan_hold_log(thread, &taken);
}

static void on_acquired(ompt_mutex_t kind, ompt_wait_id_t id, const void *address) {
  if (parspan_omp.counts_hold)
    parspan_omp.counts_hold = false;
  else
    log_acquired(kind, (const void *)id, address);
}

PARSPAN_OTHER_CASES static void log_released(ompt_mutex_t kind, const void *lock) {
  bool ordered = kind == ompt_mutex_ordered;
  ParspanThread *thread = ordered ? parspan_libomp_team_recorder() : parspan_omp_recorder();
  if (thread && ordered)
    parspan_emit1(thread, PARSPAN_EVENT_POST, parspan_omp.frame->ticket);
  else if (thread)
    parspan_hold_end(thread, lock, NULL);
}

static void on_released(ompt_mutex_t kind, ompt_wait_id_t id, const void *address) {
  if (!parspan_hold_try_end((const void *)id))
    log_released(kind, (const void *)id);
}

void parspan_mutexes_register(ompt_set_callback_t set) {
  if (!PARSPAN_REGISTER(set, ompt_callback_mutex_acquire, ompt_callback_mutex_acquire_t,
                        on_acquire) ||
      !PARSPAN_REGISTER(set, ompt_callback_mutex_acquired, ompt_callback_mutex_t, on_acquired) ||
      !PARSPAN_REGISTER(set, ompt_callback_mutex_released, ompt_callback_mutex_t, on_released))
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "locks, which this runtime does not report");
}
