#include "whatif/breadth.h"

#include "profile/timing.h"

/* Fine enough for each of thousands of short regions to have levels of its own. */
#define MOST_LEVELS (1U << 16)
#define STRANDS_PER_LEVEL 4
/* A strand shorter than this share of a bin counts in the one where it ends. */
#define NEGLIGIBLE 0.1

/* The stages' spans, end to end, in equal bins. */
typedef struct {
  ParspanSweep sweep; /* first, so that the costs take all this as theirs */
  const GArray *stages;
  guint stage;      /* of the next strand */
  double *shift_ns; /* by stage: the span before it that is in none of them */
  uint32_t count;
  double bin_ns;
  double *work_ns; /* by bin, from strands that begin or end in it */
  double *steps;   /* by bin: the change in the cores of those that cover whole bins */
} Bins;

static inline uint32_t bin_at(const Bins *bins, double ns) {
  return (uint32_t)CLAMP(ns * (1 / bins->bin_ns), 0, bins->count - 1);
}

static inline void spread(const Bins *bins, double work_ns, double start_ns, double finish_ns) {
  uint32_t last = bin_at(bins, finish_ns);
  uint32_t first = finish_ns - start_ns < NEGLIGIBLE * bins->bin_ns ? last : bin_at(bins, start_ns);
  if (first == last) {
    bins->work_ns[first] += work_ns;
    return;
  }
  double cores = work_ns / (finish_ns - start_ns);
  bins->work_ns[first] += cores * ((first + 1) * bins->bin_ns - start_ns);
  bins->work_ns[last] += cores * (finish_ns - last * bins->bin_ns);
  bins->steps[first + 1] += cores;
  bins->steps[last] -= cores;
}

static const ParspanStage *stage_at(const Bins *bins, guint index) {
  return &g_array_index(bins->stages, ParspanStage, index);
}

/* It works on a copy, which no store to a bin can change. */
static void spread_block(void *data, uint32_t first, uint32_t count, const uint64_t *work_ns,
                         const uint64_t *span_ns, const uint64_t *finish_ns) {
  const Bins bins = *(Bins *)data;
  for (guint *next = &((Bins *)data)->stage; *next < bins.stages->len; ++*next) {
    const ParspanStage *stage = stage_at(&bins, *next);
    uint32_t end = MIN(stage->last + 1, first + count);
    double shift_ns = bins.shift_ns[*next];
    for (uint32_t i = MAX(stage->before + 1, first) - first; first + i < end; i++) {
      double end_ns = (double)(int64_t)finish_ns[i] - shift_ns;
      spread(&bins, (double)(int64_t)work_ns[i], end_ns - (double)(int64_t)span_ns[i], end_ns);
    }
    if (stage->last >= end)
      return;
  }
}

/* Returns the work in each bin. */
static double *fill(Bins *bins) {
  g_autofree double *steps = bins->steps = g_new0(double, bins->count);
  bins->work_ns = g_new0(double, bins->count);
  parspan_timing_walk(bins->sweep.scenario->run->skeleton, parspan_scenario_costs, spread_block,
                      bins);
  double cores = 0;
  for (uint32_t i = 0; i < bins->count; i++) {
    cores += steps[i];
    bins->work_ns[i] += cores * bins->bin_ns;
  }
  return bins->work_ns;
}

/* A majority vote, in one pass: right wherever one site has over half of the bin. */
static void find_sites(const Bins *bins, const ParspanTrial *trial, uint32_t *sites) {
  const ParspanEvaluation *evaluation = trial->evaluation;
  g_autofree double *leads = g_new0(double, bins->count);
  double start_ns = 0;
  for (uint32_t i = evaluation->path.count; i-- > 0;
       start_ns += (double)parspan_path_step(evaluation, i).span_ns) {
    uint32_t site =
        parspan_graph_site_of(trial->scenario->run->graph, evaluation->path.at[i].strand);
    double finish_ns = start_ns + (double)parspan_path_step(evaluation, i).span_ns;
    for (uint32_t bin = (uint32_t)(start_ns / bins->bin_ns);
         bin < bins->count && bin * bins->bin_ns < finish_ns; bin++) {
      double ns = MIN(finish_ns, (bin + 1) * bins->bin_ns) - MAX(start_ns, bin * bins->bin_ns);
      leads[bin] += sites[bin] == site ? ns : -ns;
      sites[bin] = leads[bin] < 0 ? site : sites[bin];
      leads[bin] = ABS(leads[bin]);
    }
  }
}

void parspan_breadth_measure(const ParspanTrial *trial, uint32_t count, double *parallelism,
                             uint32_t *sites) {
  g_autoptr(GArray) whole = parspan_stages_choose(trial->scenario->run->graph, UINT32_MAX);
  Bins bins = {.sweep.scenario = trial->scenario,
               .stages = whole,
               .shift_ns = &(double){0},
               .count = count,
               .bin_ns = (double)MAX(trial->evaluation->span_ns, 1) / count};
  g_autofree double *work_ns = fill(&bins);
  for (uint32_t i = 0; i < count; i++) {
    parallelism[i] = work_ns[i] / bins.bin_ns;
    sites[i] = 0;
  }
  find_sites(&bins, trial, sites);
}

/* The critical path passes through the end of every stage. Returns the stages' span, and adds to
 * `ends` the time within it at which each of their steps ends, unless that is short. */
static double walk_path(Bins *bins, const ParspanEvaluation *evaluation, GArray *ends) {
  double inside_ns = 0;
  double outside_ns = 0;
  uint32_t left = evaluation->path.count;
  for (guint i = 0; i < bins->stages->len; i++) {
    for (; left && evaluation->path.at[left - 1].strand <= stage_at(bins, i)->before; left--)
      outside_ns += (double)parspan_path_step(evaluation, left - 1).span_ns;
    bins->shift_ns[i] = outside_ns;
    for (; left && evaluation->path.at[left - 1].strand <= stage_at(bins, i)->last; left--) {
      double step_ns = (double)parspan_path_step(evaluation, left - 1).span_ns;
      inside_ns += step_ns;
      if (inside_ns - g_array_index(ends, double, ends->len - 1) >=
          (double)evaluation->span_ns / bins->count)
        g_array_append_val(ends, inside_ns);
    }
  }
  g_array_append_val(ends, inside_ns);
  return inside_ns;
}

/* A level ends only where a step of the path does: a strand that has begun keeps its core, and the
 * other cores have all its time for the work beside it. */
GArray *parspan_breadth_of_stages(const ParspanTrial *trial, const GArray *stages) {
  GArray *levels = g_array_new(FALSE, FALSE, sizeof(ParspanLevel));
  if (!stages->len)
    return levels;
  g_autofree double *shift_ns = g_new(double, stages->len);
  g_autoptr(GArray) ends = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(double)), 1);
  uint32_t strands = trial->scenario->run->graph->strands.count;
  Bins bins = {
      .sweep = {.scenario = trial->scenario, .add_blocking = trial->blocking != trial->evaluation},
      .stages = stages,
      .shift_ns = shift_ns,
      .count = MIN(strands / STRANDS_PER_LEVEL + 1, MOST_LEVELS)};
  bins.bin_ns = MAX(walk_path(&bins, trial->blocking, ends), 1) / bins.count;
  g_autofree double *work_ns = fill(&bins);
  for (uint32_t i = 1, bin = 0; i < ends->len; i++) {
    ParspanLevel level = {0};
    for (; bin < bins.count && (bin + 0.5) * bins.bin_ns < g_array_index(ends, double, i); bin++) {
      level.span_ns += bins.bin_ns;
      level.work_ns += work_ns[bin];
    }
    g_array_append_val(levels, level);
  }
  return levels;
}

double parspan_breadth_idle_ns(const GArray *levels, uint32_t cores) {
  double idle_ns = 0;
  for (guint i = 0; i < levels->len; i++) {
    const ParspanLevel *level = &g_array_index(levels, ParspanLevel, i);
    idle_ns += MAX(level->span_ns - level->work_ns / cores, 0);
  }
  return idle_ns;
}
