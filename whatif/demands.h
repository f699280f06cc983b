/* What an outcome's sites ask of a machine beyond its cores, and what that costs on N of them.
 *
 * Memory bandwidth, a contended line, a queue and the kernel's lock on the address space each serve
 * only so many cores. A site that needs one is slowed until it asks no more than it can get, and
 * the simulator plays it at that pace. */
#pragma once

#include "whatif/outcome.h"

/* The ends of a forecast's range take each uncertain figure at one of its own. */
typedef enum {
  PARSPAN_HOPEFUL = -1,
  PARSPAN_LIKELY = 0,
  PARSPAN_FEARFUL = 1,
} ParspanOutlook;

typedef enum {
  PARSPAN_DEMAND_MEMORY,
  PARSPAN_DEMAND_LINES,
  PARSPAN_DEMAND_SPIN,
  PARSPAN_DEMAND_QUEUE,
  PARSPAN_DEMAND_PAGES,
  PARSPAN_N_DEMANDS
} ParspanDemand;

typedef struct {
  double added_ns[PARSPAN_N_DEMANDS]; /* to its own work */
  double slowdown;                    /* its own work with them, over that without */
  double team_ns; /* that the whole program waits for its forks, barriers, merges or spinning */
} ParspanSiteDemands;

typedef struct {
  double added_ns;
  double team_ns;
  double locked_ns; /* the least time that the locks allow, with their hand-overs */
  ParspanSiteDemands sites[];
} ParspanDemands;

/* It is freed with g_free(). */
ParspanDemands *parspan_demands_on(const ParspanOutcome *outcome, uint32_t cores,
                                   ParspanOutlook outlook);

/* The fewest cores, up to `most`, beyond which memory lets the site gain little more. */
uint32_t parspan_demands_saturation(const ParspanOutcome *outcome, uint32_t site, uint32_t most);
/* Whether memory holds it back on these cores at all. */
bool parspan_demands_saturate(const ParspanOutcome *outcome, uint32_t site, uint32_t cores);
