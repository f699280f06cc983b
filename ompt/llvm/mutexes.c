/* Critical sections, OpenMP locks and ordered blocks. */
#include "callbacks.h"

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

static void on_acquire(ompt_mutex_t kind, unsigned hint, unsigned implementation,
                       ompt_wait_id_t lock, const void *address) {
  bool ordered = kind == ompt_mutex_ordered;
  ParspanThread *thread = ordered ? parspan_libomp_team_recorder() : parspan_omp_recorder();
  if (thread && ordered)
    parspan_emit(thread, PARSPAN_EVENT_WAIT);
  else if (thread)
    parspan_emit_lock_attempt(thread);
}

static void on_acquired(ompt_mutex_t kind, ompt_wait_id_t lock, const void *address) {
  bool ordered = kind == ompt_mutex_ordered;
  ParspanThread *thread = ordered ? parspan_libomp_team_recorder() : parspan_omp_recorder();
  if (thread && ordered)
    enter_ordered(thread);
  else if (thread)
    parspan_emit_address(thread, PARSPAN_EVENT_LOCK,
                         parspan_omp_take_site(site_kind(kind), &parspan_omp.hints.lock, address),
                         lock);
}

static void on_released(ompt_mutex_t kind, ompt_wait_id_t lock, const void *address) {
  bool ordered = kind == ompt_mutex_ordered;
  ParspanThread *thread = ordered ? parspan_libomp_team_recorder() : parspan_omp_recorder();
  if (thread && ordered)
    parspan_emit1(thread, PARSPAN_EVENT_POST, parspan_omp.frame->ticket);
  else if (thread)
    parspan_emit_address(thread, PARSPAN_EVENT_UNLOCK, 0, lock);
}

void parspan_mutexes_register(ompt_set_callback_t set) {
  if (!PARSPAN_REGISTER(set, ompt_callback_mutex_acquire, ompt_callback_mutex_acquire_t,
                        on_acquire) ||
      !PARSPAN_REGISTER(set, ompt_callback_mutex_acquired, ompt_callback_mutex_t, on_acquired) ||
      !PARSPAN_REGISTER(set, ompt_callback_mutex_released, ompt_callback_mutex_t, on_released))
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "locks, which this runtime does not report");
}
