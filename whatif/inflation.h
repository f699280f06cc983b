/* How each site's own work grows with the threads that run at once, from several profiles. */
#pragma once

#include "whatif/trial.h"

typedef struct ParspanInflation ParspanInflation;

ParspanInflation *parspan_inflation_new(void);
void parspan_inflation_free(ParspanInflation *inflation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanInflation, parspan_inflation_free)

/* Adds a run that had `threads` on CPUs at once. Runs with the same number are averaged. */
void parspan_inflation_add(ParspanInflation *inflation, const ParspanTrial *trial,
                           uint32_t threads);
/* The fewest and the most threads that were added. */
void parspan_inflation_range(const ParspanInflation *inflation, uint32_t *fewest, uint32_t *most);

typedef enum {
  PARSPAN_BEYOND_LIKELY, /* only the sites that had nearly stopped gaining go on growing */
  PARSPAN_BEYOND_WORST,  /* every site that grew goes on at its last rate */
} ParspanBeyond;

/* By site of the trial's run: what its costs are multiplied by on `cores`. */
double *parspan_inflation_on(const ParspanInflation *inflation, const ParspanTrial *trial,
                             uint32_t cores, ParspanBeyond beyond);
