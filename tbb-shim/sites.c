/* Where a task was made. The caller of an entry point is code from oneTBB's headers, which may not
 * have been inlined into the user's, and may serve several lines. So its callers count too. */
#include "state.h"

#include <unwind.h>

#define RECENT 32
/* Walking the stack takes some microseconds. A thread earns a walk in ten of the recorder's long
 * intervals, which is half a millisecond, and may save some up. */
#define WALK_INTERVALS 10
#define SAVED_WALKS 64
/* Past this many, the ways to a call are no longer told apart. */
#define MOST_WAYS 8192
#define KIND_BITS 8

/* Where on the stack the return addresses that led to a call were. Reading them again there is a
 * hundred times cheaper than a walk. */
typedef struct {
  const void *const *base;
  uint32_t hash;
  uint16_t count;
  uint16_t words_up[PARSPAN_MAX_CALLERS];
} Trail;

typedef struct {
  const void *call;
  bool is_past_call;
  bool is_recursive; /* so the callers from here on would tell each depth apart */
  uint32_t hash;
  ParspanCallers callers;
  Trail trail;
} Walk;

static uint32_t mix(uint32_t hash, const void *address) {
  return hash * 31 + (uint32_t)(uintptr_t)address;
}

static bool is_retraced(const Trail *trail, const void *base) {
  if (trail->base != base)
    return false;
  uint32_t hash = 0;
  for (size_t i = 0; i < trail->count; i++)
    hash = mix(hash, trail->base[trail->words_up[i]]);
  return hash == trail->hash;
}

/* Where calls do not push their return address, no trail can be followed. */
static void extend(Trail *trail, const void *const *slot, const void *address) {
  if (!trail->base || (uintptr_t)(slot - trail->base) > UINT16_MAX)
    return;
  trail->words_up[trail->count++] = (uint16_t)(slot - trail->base);
  trail->hash = mix(trail->hash, address);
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
    walk->hash = mix(walk->hash, address);
    extend(&walk->trail, (const void *const *)_Unwind_GetCFA(context) - 1, address);
  }
  return _URC_NO_REASON;
}

/* Without a `trail` to fill in, one site stands for every way to the place. */
static uint32_t find_by_walking(uint32_t kind, const ParspanPlace *place, Trail *trail) {
  static unsigned ways;
  PARSPAN_VISIT();
  parspan_emit(parspan_thread, PARSPAN_EVENT_MANAGE);
  Walk walk = {place->call, .trail.base = trail ? trail->base : NULL};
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

/* A call that this thread has made lately. */
typedef struct {
  const void *caller;
  const void *body;
  const ParspanThread *thread;
  uint32_t site;
  Trail trail;
} Recent;

static PARSPAN_THREAD_LOCAL Recent recent[RECENT];
static PARSPAN_THREAD_LOCAL uint64_t paid_ticks; /* up to when its walks have been paid for */

static uint64_t walk_price(const ParspanThread *thread) {
  return WALK_INTERVALS * thread->long_ticks;
}

static bool may_walk(const ParspanThread *thread) {
  return paid_ticks <= thread->last_ticks + SAVED_WALKS * walk_price(thread);
}

__attribute__((noinline)) static uint32_t find_anew(ParspanSiteKind kind, ParspanPlace place,
                                                    Recent *entry, const void *base) {
  const ParspanThread *thread = parspan_thread;
  if (may_walk(thread)) {
    paid_ticks =
        (paid_ticks > thread->last_ticks ? paid_ticks : thread->last_ticks) + walk_price(thread);
    *entry = (Recent){place.call, place.body, thread, .trail.base = base};
    return entry->site = find_by_walking(kind, &place, &entry->trail);
  }
  uint32_t site;
  parspan_site_find(kind, &place, &site);
  return site ? site : find_by_walking(kind, &place, NULL);
}

uint32_t parspan_tbb_site(ParspanSiteKind kind, const void *caller, const void *body) {
  const ParspanThread *thread = parspan_thread;
  if (!thread)
    return 0;
  const void *base = __builtin_frame_address(0);
  Recent *entry = &recent[((uintptr_t)caller ^ (uintptr_t)body >> 4) % RECENT];
  bool is_known = entry->caller == caller && entry->body == body && entry->thread == thread;
  if (is_known && ((entry->site && !may_walk(thread)) || is_retraced(&entry->trail, base)))
    return entry->site;
  return find_anew(kind, (ParspanPlace){caller, body}, entry, base);
}
