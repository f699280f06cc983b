/* A loop that polls would log millions of waits a second. So a poll's RESUME is written but not
 * published, and is taken back if the same call comes again at once. Any other event publishes it.
 */
#pragma once

#include "record/recorder.h"

typedef struct {
  uint32_t site;
  uint8_t *start; /* of the RESUME */
  uint8_t *end;
  uint64_t earlier_ticks; /* of the event before it */
  uint64_t ticks;
} ParspanPoll;

static inline void parspan_poll_end(ParspanPoll *poll, ParspanThread *thread, uint32_t site) {
  parspan_event_set_writing(thread, true);
  uint64_t now = parspan_arch_ticks();
  if (parspan_event_is_slow(thread, now)) {
    parspan_event_commit(thread, parspan_event_open_at(thread, PARSPAN_EVENT_RESUME, now));
    return;
  }
  *poll = (ParspanPoll){.site = site,
                        .start = thread->cursor,
                        .end = NULL,
                        .earlier_ticks = thread->last_ticks,
                        .ticks = now};
  poll->end = thread->cursor = parspan_event_open_at(thread, PARSPAN_EVENT_RESUME, now);
  parspan_event_set_writing(thread, false);
}

/* Returns whether the last poll's wait goes on. The gap may be about 250 ns. */
static inline bool parspan_poll_continue(const ParspanPoll *poll, ParspanThread *thread,
                                         uint32_t site) {
  if (poll->site != site || poll->end != thread->cursor || poll->ticks != thread->last_ticks ||
      parspan_arch_ticks() - poll->ticks > thread->long_ticks / 200)
    return false;
  thread->cursor = poll->start;
  thread->last_ticks = poll->earlier_ticks;
  return true;
}
