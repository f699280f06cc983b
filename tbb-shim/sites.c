/* Where a task was made. The caller of an entry point is code from oneTBB's headers, which may not
 * have been inlined into the user's, so its own callers are recorded too. */
#include "state.h"

#include <unwind.h>

#define RECENT 64
/* Walking the stack takes some microseconds, so a walk stands for ten of the recorder's long
 * intervals: half a millisecond. */
#define WALK_INTERVALS 10

/* How many callers tell sites apart: few, since recursion varies the rest. */
#define TELLING_CALLERS 4
#define KIND_BITS 8

typedef struct {
  const void *call;
  bool is_past_call;
  ParspanCallers callers;
} Walk;

/* The frames below the library's dispatch loop belong to other tasks. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data) {
  Walk *walk = data;
  const void *address = (const void *)_Unwind_GetIP(context);
  if (!walk->is_past_call) {
    walk->is_past_call = address == walk->call;
    return _URC_NO_REASON;
  }
  if (!address || parspan_address_is_in_runtime(address) ||
      walk->callers.count == PARSPAN_MAX_CALLERS)
    return _URC_END_OF_STACK;
  walk->callers.at[walk->callers.count++] = address;
  return _URC_NO_REASON;
}

static uint32_t find_by_walking(uint32_t kind, const ParspanPlace *place, bool callers_tell) {
  PARSPAN_VISIT();
  Walk walk = {place->call};
  if (place->call && !parspan_address_is_in_runtime(place->call))
    _Unwind_Backtrace(visit_frame, &walk);
  uint32_t hash = 0;
  for (size_t i = 0; callers_tell && i < walk.callers.count && i < TELLING_CALLERS; i++)
    hash = hash * 31 + (uint32_t)(uintptr_t)walk.callers.at[i];
  kind |= hash << KIND_BITS;
  uint32_t site;
  parspan_site_find(kind, place, &site);
  return site ? site : parspan_site_register(kind, place, &walk.callers);
}

/* The code that calls spawn() is made anew for each type of functor, so one walk serves for all. */
uint32_t parspan_tbb_site(ParspanSiteKind kind, const void *caller, const void *body) {
  ParspanPlace place = {.call = caller, .body = body};
  uint32_t site;
  parspan_site_find(kind, &place, &site);
  return PARSPAN_UNLIKELY(!site) ? find_by_walking(kind, &place, false) : site;
}

/* One instance of parallel_sort, say, may serve several lines. */
uint32_t parspan_tbb_algorithm_site(ParspanSiteKind kind, const void *caller, const void *body) {
  static __thread struct {
    const void *caller;
    const void *body;
    const ParspanThread *thread;
    uint64_t walked_ticks;
    uint32_t site;
  } recent[RECENT];
  const ParspanThread *thread = parspan_thread;
  __auto_type entry = &recent[((uintptr_t)caller ^ (uintptr_t)body >> 4) % RECENT];
  uint64_t now = parspan_arch_ticks();
  if (entry->caller != caller || entry->body != body || entry->thread != thread ||
      now - entry->walked_ticks > WALK_INTERVALS * thread->long_ticks)
    *entry = (__typeof__(*entry)){caller, body, thread, now,
                                  find_by_walking(kind, &(ParspanPlace){caller, body}, true)};
  return entry->site;
}
