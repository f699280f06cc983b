/* The loops of a function whose iterations are divided among a team. */
#pragma once

#include "code/division/recipe.h"

typedef struct {
  ParspanFoundCode found; /* its kind is 0 if the loop is not divided */
  bool has_barrier;
  ParspanMarks quotients; /* that are computed inside it */

  /* Each turn adds `step` to `distance`. The loop ends as that passes 0, unless it only counts. */
  ParspanValue distance;
  ParspanValue step;
  bool only_counts;
  bool includes_end;
  bool tests_first;
  uint32_t lanes; /* iterations in a turn */

  /* What may tell its count, by ParspanExtentKind. Each is `scale` times as large as that. */
  ParspanValue extents[PARSPAN_N_EXTENT_KINDS];
  double scales[PARSPAN_N_EXTENT_KINDS];
} ParspanDivided;

/* A new array, by the flow's loops. */
ParspanDivided *parspan_divided_find_all(ParspanTracer *trace);
