/* Chooses the runs of an experiment, from what a few pilots show. */
#pragma once

#include "verbs/model/fit.h"
#include "verbs/model/study.h"

typedef struct {
  ParspanParameterEffect effects[PARSPAN_MAX_PARAMETERS];
  uint32_t meets[PARSPAN_MAX_PARAMETERS];  /* a bit for each other one that changes a same site */
  uint32_t groups[PARSPAN_MAX_PARAMETERS]; /* those of one group vary together; 0: it is fixed */
  GArray *takes;                           /* ParspanTake, the pilots first */
  GPtrArray *reasons;
  double grid_runs;
  double cost_ns; /* elapsed time, estimated from the pilots; 0 if they failed */
  double grid_cost_ns;
} ParspanDesign;

/* ParspanTake, about the cheapest first. */
GArray *parspan_design_pilots(const ParspanStudy *study);
/* A pilot that failed or is missing leaves every parameter crossed with every other. */
ParspanDesign *parspan_design_new(const ParspanStudy *study);
void parspan_design_free(ParspanDesign *design);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanDesign, parspan_design_free)

/* "11 runs in about 3.20 s, where the full grid has 25 in about 8.10 s" */
char *parspan_design_describe_cost(const ParspanDesign *design, const ParspanStudy *study);

/* The pilots that vary one parameter: from the bottom corner, and to the top one. */
enum {
  PARSPAN_PILOT_BOTTOM,
  PARSPAN_PILOT_MIDDLE,
  PARSPAN_PILOT_HIGH,
  PARSPAN_PILOT_BELOW_TOP,
  PARSPAN_PILOT_TOP,
  PARSPAN_N_PILOTS,
};

ParspanTake parspan_design_pilot(const ParspanStudy *study, uint32_t parameter, int pilot);

/* infer.c: fills in `effects` and `meets`, with the reasons. */
void parspan_design_infer(ParspanDesign *design, const ParspanStudy *study);
