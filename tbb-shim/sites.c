/* Where a task was made. The caller of an entry point is code from oneTBB's headers, which may not
 * have been inlined into the user's, and may serve several lines. So its callers count too. */
#include "sites.h"

#include <unwind.h>

/* Walking the stack takes some microseconds. A thread earns a walk in ten of the recorder's long
 * intervals, which is half a millisecond, and may save some up. */
#define WALK_INTERVALS 10
#define SAVED_WALKS 64
/* A recursion wants a walk at every call. One that has used up the savings, and whose walks find
 * nothing new, rests for the price of this many. */
#define RESTING_WALKS 16
/* Past this many, the ways to a call are no longer told apart. */
#define MOST_WAYS 8192
#define KIND_BITS 8

PARSPAN_THREAD_LOCAL ParspanCalls parspan_calls;

typedef struct {
  const void *call;
  bool is_past_call;
  bool is_recursive; /* so the callers from here on would tell each depth apart */
  uint32_t hash;
  ParspanCallers callers;
  ParspanTrail trail;
} Walk;

/* Where calls do not push their return address, no trail can be followed. */
static void extend(ParspanTrail *trail, const void *const *slot, const void *address) {
  if (!trail->base || (uintptr_t)(slot - trail->base) > UINT16_MAX)
    return;
  trail->words_up[trail->count++] = (uint16_t)(slot - trail->base);
  trail->hash = parspan_trail_mix(trail->hash, address);
  if (*slot != address)
    trail->base = NULL;
}

/* The frames below the shim's belong to other tasks. The library's own, such as those of isolate(),
 * only stand in between. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data) {
  Walk *walk = data;
  const void *address = (const void *)_Unwind_GetIP(context);
  if (!walk->is_past_call) {
    walk->is_past_call = address == walk->call;
    return _URC_NO_REASON;
  }
  if (!address || parspan_module_holds(&parspan_tbb_shim, address) ||
      walk->callers.count == PARSPAN_MAX_CALLERS)
    return _URC_END_OF_STACK;
  if (parspan_address_is_in_runtime(address))
    return _URC_NO_REASON;
  for (size_t i = 0; i < walk->callers.count; i++)
    walk->is_recursive |= walk->callers.at[i] == address;
  walk->callers.at[walk->callers.count++] = address;
  if (!walk->is_recursive) {
    walk->hash = parspan_trail_mix(walk->hash, address);
    extend(&walk->trail, (const void *const *)_Unwind_GetCFA(context) - 1, address);
  }
  return _URC_NO_REASON;
}

/* Without a `trail` to fill in, one site stands for every way to the place. */
static uint32_t find_by_walking(uint32_t kind, const ParspanPlace *place, ParspanTrail *trail) {
  static unsigned ways;
  PARSPAN_VISIT();
  parspan_emit(parspan_thread, PARSPAN_EVENT_MANAGE);
  Walk walk = {.call = place->call, .trail.base = trail ? trail->base : NULL};
  if (place->call && !parspan_address_is_in_runtime(place->call))
    _Unwind_Backtrace(visit_frame, &walk);
  if (trail)
    *trail = walk.trail;
  if (trail && __atomic_load_n(&ways, __ATOMIC_RELAXED) < MOST_WAYS)
    kind |= walk.hash << KIND_BITS;
  uint32_t site;
  parspan_site_find(kind, place, &site);
  if (!site) {
    __atomic_add_fetch(&ways, 1, __ATOMIC_RELAXED);
    site = parspan_site_register(kind, place, &walk.callers);
  }
  parspan_emit(parspan_thread, PARSPAN_EVENT_RESUME);
  return site;
}

static uint32_t walk_for(ParspanRecentCall *slot, uint32_t kind, ParspanCall call,
                         const void *body) {
  const ParspanThread *thread = parspan_thread;
  uint64_t now = thread->last_ticks;
  uint64_t price = WALK_INTERVALS * thread->long_ticks;
  uint64_t earliest = now > SAVED_WALKS * price ? now - SAVED_WALKS * price : 0;
  uint64_t *next = &parspan_calls.next_walk_ticks;
  bool is_hot = *next + price > now || slot->trusted_ticks + price > now;
  *next = (*next > earliest ? *next : earliest) + price;
  uint32_t earlier = slot->site;
  *slot = (ParspanRecentCall){
      .caller = call.address, .body = body, .thread = thread, .trail.base = call.stack};
  slot->site =
      find_by_walking(kind, &(ParspanPlace){.call = call.address, .body = body}, &slot->trail);
  if (is_hot && slot->site == earlier)
    slot->trusted_ticks = now + RESTING_WALKS * price;
  return slot->site;
}

uint32_t parspan_tbb_site(ParspanSiteKind kind, ParspanCall call, const void *body) {
  const ParspanThread *thread = parspan_thread;
  if (!thread || thread->has_expired) /* its times have stopped, and could not ration walks */
    return 0;
  ParspanRecentCall *slot = parspan_call_slot(call.address, body);
  if (parspan_call_is_known(slot, thread, call, body))
    return slot->site;
  if (parspan_may_walk(thread))
    return walk_for(slot, kind, call, body);
  ParspanPlace place = {.call = call.address, .body = body};
  uint32_t site;
  parspan_site_find(kind, &place, &site);
  return site ? site : find_by_walking(kind, &place, NULL);
}

/* The recorder knows a location by its address, so these must last. */
#define TEN(start)                                                                                 \
  start "0", start "1", start "2", start "3", start "4", start "5", start "6", start "7",          \
      start "8", start "9"
#define HUNDRED(mode)                                                                              \
  TEN(mode), TEN(mode "1"), TEN(mode "2"), TEN(mode "3"), TEN(mode "4"), TEN(mode "5"),            \
      TEN(mode "6"), TEN(mode "7"), TEN(mode "8"), TEN(mode "9")
#define MOST_STAGES 100

const char *parspan_tbb_stage_location(size_t number, bool is_serial) {
  static const char texts[2][MOST_STAGES][4] = {{HUNDRED("p")}, {HUNDRED("s")}};
  return number < MOST_STAGES ? texts[is_serial][number] : NULL;
}

uint32_t parspan_tbb_stage_site(uint32_t pipeline, const ParspanPlace *place) {
  if (!parspan_thread || parspan_thread->has_expired)
    return 0;
  uint32_t kind = PARSPAN_SITE_STAGE | pipeline << KIND_BITS;
  uint32_t site;
  parspan_site_find(kind, place, &site);
  return site ? site : find_by_walking(kind, place, NULL);
}
