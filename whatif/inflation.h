/* How each site's own work grows with the threads that run at once, from several profiles. */
#pragma once

#include "whatif/outcome.h"

typedef struct {
  uint32_t threads; /* that it had on CPUs at once */
  GArray *sites;    /* ParspanLandmark */
} ParspanInflationRun;

/* A list of ParspanInflationRun, by threads. Runs with the same number are averaged. */
GArray *parspan_inflation_new(void);
void parspan_inflation_add(GArray *runs, const ParspanOutcome *outcome, uint32_t threads);

typedef enum {
  PARSPAN_BEYOND_LIKELY, /* only the sites that had nearly stopped gaining go on growing */
  PARSPAN_BEYOND_WORST,  /* every site that grew goes on at its last rate */
} ParspanBeyond;

/* By site of the trial's run: what its costs are multiplied by on `cores`. */
double *parspan_inflation_on(const GArray *runs, const ParspanTrial *trial, uint32_t cores,
                             ParspanBeyond beyond);
/* The recorded outcome at the measured costs. Above the most threads that were measured, a site
 * grows at least as its demands on the machine do. */
ParspanOutcome *parspan_inflation_apply(const GArray *runs, const ParspanOutcome *base,
                                        uint32_t cores, ParspanBeyond beyond);
