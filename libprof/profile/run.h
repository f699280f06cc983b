/* One process's run, ready to be analysed. */
#pragma once

#include "profile/builder/builder.h"
#include "profile/makeup.h"
#include "profile/mixes.h"
#include "profile/origins.h"
#include "profile/skeleton.h"
#include "profile/traffic.h"

typedef struct {
  ParspanPart *part;
  ParspanPhase phase;
  ParspanSites *sites;
  ParspanGraph *graph;
  ParspanOrigins *origins;
  ParspanMixes *mixes;
  ParspanMakeup *makeups; /* by site */
  ParspanTraffic *traffic;
  ParspanSkeleton *skeleton;
  const char *pool_module; /* a library that runs threads of its own, or NULL */
} ParspanRun;

/* Takes ownership of `part`. */
ParspanRun *parspan_run_new(ParspanPart *part, ParspanPhase phase, GError **error);
void parspan_run_free(ParspanRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanRun, parspan_run_free)

/* The CPUs that its affinity masks and its quota granted. */
double parspan_run_cpus(const ParspanRun *run);
/* Whether its threads had to take turns at the CPUs, several to each. */
bool parspan_run_is_crowded(const ParspanRun *run);
/* The threads that the program could have kept busy. The run must have been watched. */
uint32_t parspan_run_threads(const ParspanRun *run);
