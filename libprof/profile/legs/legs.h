/* A leg is a thread's time between two events of its team, such as two barriers. gcc's static loops
 * and master blocks lie within legs, and only samples show them. A scout reads each thread's events
 * ahead of the builder and pools the samples of like legs. The builder then gets a plan for each
 * leg, which cuts it into slices. */
#pragma once

#include "profile/decoder.h"
#include "profile/legs/shape.h"
#include "profile/samples.h"
#include "profile/sites.h"
#include "profile/vector.h"

typedef struct ParspanLegPools ParspanLegPools;
typedef struct ParspanLegPool ParspanLegPool;

typedef struct {
  uint64_t start_ns;
  uint64_t end_ns;    /* UINT64_MAX until the scout has seen it */
  uint64_t absent_ns; /* in which its thread had no CPU */
  uint64_t key;       /* for where it starts, and once it has ended, for where it ends too */
  uint64_t end_key;   /* for where it ends alone; 0 if that has no place of its own */
  uint64_t chunks;    /* if it is a share that the runtime reported; else 0 */
  uint32_t site;      /* of that share */
  uint32_t rank;
  uint32_t team;
  bool is_plain; /* it has no events within it */
} ParspanLeg;

/* A stretch of a leg in which the thread does one thing. */
typedef struct {
  uint64_t end_ns;
  uint32_t doing; /* PARSPAN_FIRST_FOUND stands for any found site */
  ParspanFound found;
  uint64_t chunks;          /* 0: not known. Glue that has any is taken for a loop. */
  uint64_t iterations;      /* likewise */
  const GArray *shape;      /* ParspanKnot, or NULL if its chunks count as equal */
  ParspanEvenness evenness; /* over the whole loop */
} ParspanSlice;

typedef struct {
  PARSPAN_VECTOR(ParspanSlice) slices; /* the last ends with the leg */
} ParspanLegPlan;

/* A team that the thread is in. */
typedef struct {
  ParspanLeg leg;
  uint64_t index; /* of that among all its legs */
  uint64_t place;
  uint32_t site;  /* of the construct that it is in, or 0 */
  bool has_moved; /* to a new place, since its leg began */
  bool has_leg;
  bool is_serial;
} ParspanScoutedTeam;

/* It starts out zeroed. */
typedef struct {
  ParspanDecoder decoder;
  ParspanEvent event;
  uint64_t now_ns;
  uint64_t asked_ticks; /* the start of what the next clock record covers */
  uint64_t wait_ticks;  /* when the wait began, if the last event was one; else 0 */
  uint64_t taken_ns;    /* up to when the samples have been given to legs */
  uint64_t place;
  uint32_t rank;
  bool forks_serially;
  PARSPAN_VECTOR(ParspanScoutedTeam) teams;
  PARSPAN_VECTOR(ParspanLeg) legs;
  uint64_t first_leg; /* the index of the first that it still has */
  uint32_t next_leg;  /* among those, the one that the builder comes to next */
} ParspanScout;

/* scout.c. `samples` is the thread's ParspanSample. Each is left with the activity that counts for
 * its leg in first place. */
void parspan_scout_read(ParspanScout *scout, ParspanLegPools *pools, const ParspanChunk *chunk,
                        GArray *samples);
/* Gives the thread's samples so far to the leg that it is in. */
void parspan_scout_catch_up(ParspanScout *scout, GArray *samples, uint64_t now_ns);
/* The last leg to start before `now_ns`, if it has not been taken yet, or NULL. It holds until the
 * next read. */
const ParspanLeg *parspan_scout_take(ParspanScout *scout, uint64_t now_ns);
/* The one that was taken last, with its end if that is known by now. */
const ParspanLeg *parspan_scout_current(const ParspanScout *scout);
uint64_t parspan_scout_next_ns(const ParspanScout *scout);
void parspan_scout_clear(ParspanScout *scout);

/* pools.c. `sites` points at where the builder keeps them. */
ParspanLegPools *parspan_leg_pools_new(const ParspanPart *part, const ParspanSites *const *sites);
void parspan_leg_pools_free(ParspanLegPools *pools);

/* plan.c. A leg that has not ended has lasted until `now_ns`. Its samples are moved into the slices
 * of their activities. */
void parspan_leg_plan(ParspanLegPools *pools, const ParspanLeg *leg, uint64_t now_ns,
                      GArray *samples, ParspanLegPlan *plan);
void parspan_leg_plan_clear(ParspanLegPlan *plan);
