/* Where a task was made. A thread remembers its latest calls, and finds their sites inline. */
#pragma once

#include "state.h"

#define PARSPAN_RECENT_CALLS 32

typedef struct {
  const void *address;      /* where it returns to */
  const void *const *stack; /* the stack pointer as it was made */
} ParspanCall;

#define PARSPAN_CALL_FROM(address) ((ParspanCall){address, __builtin_dwarf_cfa()})
#define PARSPAN_CALL() PARSPAN_CALL_FROM(PARSPAN_CALLER())

/* Where on the stack the return addresses that led to a call were. Reading them again there is a
 * hundred times cheaper than a walk. */
typedef struct {
  const void *const *base;
  uint32_t hash;
  uint16_t count;
  uint16_t words_up[PARSPAN_MAX_CALLERS];
} ParspanTrail;

typedef struct {
  const void *caller;
  const void *body;
  const ParspanThread *thread;
  /* Once it has spawned a task group's task, these are that class's own. */
  const TbbTaskMethods *real;
  const TbbTaskMethods *hooked;
  const void *destructor;
  ParspanRoute route;
  uint32_t site;
  uint64_t trusted_ticks; /* until then its site stands for any way to it */
  ParspanTrail trail;
} __attribute__((aligned(64))) ParspanRecentCall;

typedef struct {
  ParspanRecentCall recent[PARSPAN_RECENT_CALLS];
  uint64_t next_walk_ticks; /* when it will have earned one */
} ParspanCalls;

extern PARSPAN_THREAD_LOCAL ParspanCalls parspan_calls;

static inline uint32_t parspan_trail_mix(uint32_t hash, const void *address) {
  return hash * 31 + (uint32_t)(uintptr_t)address;
}

static inline bool parspan_trail_is_retraced(const ParspanTrail *trail, const void *base) {
  if (trail->base != base)
    return false;
  uint32_t hash = 0;
  for (size_t i = 0; i < trail->count; i++)
    hash = parspan_trail_mix(hash, trail->base[trail->words_up[i]]);
  return hash == trail->hash;
}

static inline bool parspan_may_walk(const ParspanThread *thread) {
  return thread->last_ticks >= parspan_calls.next_walk_ticks;
}

static inline ParspanRecentCall *parspan_call_slot(const void *caller, const void *body) {
  return &parspan_calls.recent[((uintptr_t)caller ^ (uintptr_t)body >> 4) % PARSPAN_RECENT_CALLS];
}

/* Whether the slot has the call's site. A thread that may not walk takes the last way to it. */
PARSPAN_INLINE bool parspan_call_is_known(const ParspanRecentCall *slot,
                                          const ParspanThread *thread, ParspanCall call,
                                          const void *body) {
  return slot->caller == call.address && slot->body == body && slot->thread == thread &&
         (thread->last_ticks < slot->trusted_ticks || (slot->site && !parspan_may_walk(thread)) ||
          parspan_trail_is_retraced(&slot->trail, call.stack));
}

/* `body` is the code that the task runs. */
uint32_t parspan_tbb_site(ParspanSiteKind kind, ParspanCall call, const void *body);
/* Stages may have one body, so each has a location too: "s1" if the first is serial, "p2" if the
 * second is parallel. NULL past 99. */
const char *parspan_tbb_stage_location(size_t number, bool is_serial);
/* `pipeline` is a site. */
uint32_t parspan_tbb_stage_site(uint32_t pipeline, const ParspanPlace *place);
