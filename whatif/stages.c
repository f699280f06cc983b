/* A stage ends at a strand that follows all those before it and precedes all those after it, such
 * as a barrier. Long programs repeat their stages, so a sample of them tells the rest. */
#include "whatif/stages.h"

#include <math.h>

/* As shares of the sample. No stage is cut smaller than the first. One above the second would leave
 * room for too few others, so it is played only if its share of the cost earns it that room. */
#define SMALLEST_STAGE (1.0 / 512)
#define LARGEST_STAGE (1.0 / 16)
/* Nothing follows a worker's last strand in a region. One this short holds nothing up. */
#define LOOSE_END_NS 100000
/* Its multiples spread evenly, whatever the period of the program. */
#define GOLDEN_RATIO 0.6180339887498949

enum {
  IS_OPEN = 1,      /* the end of a stage has to follow it, and nothing does so far */
  PRECEDES_ALL = 2, /* every later strand follows it */
};

/* If each strand after this one follows it or a later one, then they all follow it. */
static uint8_t *mark_strands(const ParspanGraph *graph) {
  uint8_t *marks = parspan_large_new0(graph->strands.count, 1);
  uint32_t edge = graph->edges.count;
  uint32_t earliest = UINT32_MAX;
  for (uint32_t i = graph->strands.count - 1; i > 0; i--) {
    const ParspanStrand *strand = &graph->strands.at[i];
    uint32_t latest = strand->previous;
    marks[i] |= (earliest >= i ? PRECEDES_ALL : 0) | (strand->cost_ns > LOOSE_END_NS ? IS_OPEN : 0);
    marks[latest] |= IS_OPEN;
    for (; edge > 0 && graph->edges.at[edge - 1].to == i; edge--) {
      marks[graph->edges.at[edge - 1].from] |= IS_OPEN;
      latest = MAX(latest, graph->edges.at[edge - 1].from);
    }
    earliest = MIN(earliest, latest);
  }
  return marks;
}

/* Returns 1 if it was open. */
static inline uint32_t close_strand(uint8_t *marks, uint32_t strand) {
  uint32_t was_open = marks[strand] & IS_OPEN;
  marks[strand] &= (uint8_t)~IS_OPEN;
  return was_open;
}

static GArray *cut(const ParspanGraph *graph, uint32_t least_strands) {
  GArray *stages = g_array_new(FALSE, FALSE, sizeof(ParspanStage));
  g_autofree uint8_t *marks = mark_strands(graph);
  uint64_t cost_ns = 0;
  for (uint32_t i = 1, before = 0, edge = 0, n_open = marks[0] & IS_OPEN; i < graph->strands.count;
       i++) {
    n_open -= close_strand(marks, graph->strands.at[i].previous);
    for (; edge < graph->edges.count && graph->edges.at[edge].to == i; edge++)
      n_open -= close_strand(marks, graph->edges.at[edge].from);
    cost_ns += graph->strands.at[i].cost_ns + UINT64_C(1);
    if ((!n_open && marks[i] & PRECEDES_ALL && i - before >= least_strands) ||
        i + 1 == graph->strands.count) {
      g_array_append_vals(
          stages, &(ParspanStage){.before = before, .last = i, .cost_ns = (double)cost_ns}, 1);
      before = i;
      cost_ns = 0;
    }
    n_open += marks[i] & IS_OPEN;
  }
  return stages;
}

static double sum_costs(const GArray *stages) {
  double cost_ns = 0;
  for (guint i = 0; i < stages->len; i++)
    cost_ns += g_array_index(stages, ParspanStage, i).cost_ns;
  return cost_ns;
}

/* A stage has room in the sample by its share of the cost, and its chance is that over its size.
 * The weights are then scaled, so that those drawn stand for just the cost of those that might have
 * been. The first of these is always drawn. */
static GArray *draw(const GArray *stages, uint32_t most_strands) {
  GArray *drawn = g_array_new(FALSE, FALSE, sizeof(ParspanStage));
  double all_ns = sum_costs(stages);
  double uncertain_ns = 0;
  double weighed_ns = 0;
  for (guint i = 0, n_uncertain = 0; i < stages->len; i++) {
    ParspanStage stage = g_array_index(stages, ParspanStage, i);
    double chance = MIN(most_strands * stage.cost_ns / all_ns / parspan_stage_size(&stage), 1);
    bool is_wide = chance < 1 && parspan_stage_size(&stage) > LARGEST_STAGE * most_strands;
    bool is_uncertain = chance < 1 && !is_wide;
    uncertain_ns += is_uncertain ? stage.cost_ns : 0;
    if (is_uncertain && fmod(n_uncertain++ * GOLDEN_RATIO, 1) >= chance)
      continue;
    stage.weight = is_wide ? 0 : 1 / chance;
    weighed_ns += is_uncertain ? stage.weight * stage.cost_ns : 0;
    g_array_append_val(drawn, stage);
  }
  for (guint i = 0; i < drawn->len; i++)
    if (g_array_index(drawn, ParspanStage, i).weight > 1)
      g_array_index(drawn, ParspanStage, i).weight *= uncertain_ns / weighed_ns;
  return drawn;
}

GArray *parspan_stages_choose(const ParspanGraph *graph, uint32_t most_strands) {
  if (graph->strands.count <= most_strands)
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(ParspanStage)),
                               &(ParspanStage){.last = graph->strands.count - 1, .weight = 1}, 1);
  g_autoptr(GArray) stages = cut(graph, (uint32_t)(SMALLEST_STAGE * most_strands));
  return draw(stages, most_strands);
}
