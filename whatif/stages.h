/* A graph as stages that run one after another on any machine, so that their times add up. */
#pragma once

#include "profile/graph.h"

/* The strands after `before`, up to and including `last`. They all follow `before`. */
typedef struct {
  uint32_t before;
  uint32_t last;
  double cost_ns; /* as recorded, and a nanosecond for each strand */
  double weight;  /* how many stages like it it stands for; 0 if it is too large to play */
} ParspanStage;

static inline uint32_t parspan_stage_size(const ParspanStage *stage) {
  return stage->last - stage->before;
}

/* ParspanStage, in order: a sample to play that has about `most_strands` in all, and every stage
 * that is too large for it. A graph within that size is one stage. */
GArray *parspan_stages_choose(const ParspanGraph *graph, uint32_t most_strands);
