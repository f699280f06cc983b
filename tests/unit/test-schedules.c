/* Work and span belong to the program: every run of a random one must give the oracle's figures. */
#include "program.h"

#define MAX_TEAM 8

typedef struct {
  const char *path;
  guint first_seed;
  guint programs;
  size_t chunk_bytes;
  uint64_t skew_ns;
  bool incremental;
} Variant;

/* Keeps only each stream's own order. */
static ParspanGraph *build_incrementally(const ParspanPart *part, const ParspanSites *sites,
                                         GRand *random) {
  const ParspanChunk *chunks = &g_array_index(part->chunks, ParspanChunk, 0);
  g_autoptr(GArray) next = g_array_new(FALSE, FALSE, sizeof(guint));
  for (guint i = 0; i < part->chunks->len; i++)
    if (chunks[i].header.sequence == 0)
      g_array_append_val(next, i);
  ParspanBuilder *builder = parspan_builder_new(part, sites, (ParspanPhase){0}, NULL);
  while (next->len > 0) {
    guint stream = random_below(random, next->len);
    guint index = g_array_index(next, guint, stream)++;
    parspan_builder_add_chunk(builder, &chunks[index]);
    parspan_builder_advance(builder, random_below(random, 2) ? random_below(random, 8) : G_MAXUINT);
    if (index + 1 == part->chunks->len || chunks[index + 1].header.sequence == 0)
      g_array_remove_index_fast(next, stream);
  }
  return parspan_builder_finish(builder);
}

static char *describe(guint seed, guint team_size, Truth figures) {
  return g_strdup_printf("seed %u on %u threads: work %" G_GUINT64_FORMAT
                         ", span %" G_GUINT64_FORMAT ", %" G_GUINT64_FORMAT " tasks",
                         seed, team_size, figures.work_ns, figures.span_ns, figures.tasks);
}

static void check_run(const Variant *variant, const GArray *program, guint seed, guint team_size) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed * MAX_TEAM + team_size);
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->chunk_bytes = variant->chunk_bytes;
  program_play(program, script, random, team_size, variant->skew_ns);
  g_autoptr(ParspanPart) part = script_part(script);
  g_autoptr(ParspanSites) sites = parspan_sites_new(part);
  g_autoptr(ParspanGraph) graph =
      variant->incremental ? build_incrementally(part, sites, random)
                           : parspan_graph_build(part, sites, (ParspanPhase){0}, NULL, NULL, NULL);
  g_autoptr(ParspanSkeleton) skeleton = parspan_skeleton_new(graph, false);
  ParspanRun run = {.part = part,
                    .sites = sites,
                    .graph = graph,
                    .origins = parspan_origins_new(NULL),
                    .mixes = parspan_mixes_new(graph, NULL),
                    .skeleton = skeleton};
  g_autoptr(ParspanTrial) trial = parspan_trial_new(parspan_scenario_new(&run, NULL, NULL));
  const ParspanEvaluation *result = trial->evaluation;
  parspan_origins_free(run.origins);
  parspan_mixes_free(run.mixes);

  g_autofree char *expected = describe(seed, team_size, program_truth(program));
  g_autofree char *measured =
      describe(seed, team_size, (Truth){result->work_ns, result->span_ns, graph->totals.tasks});
  g_assert_cmpstr(measured, ==, expected);
  g_assert_cmpuint(graph->totals.missing_events, ==, 0);
  g_assert_cmpuint(graph->totals.unfinished_tasks, ==, 0);
  g_assert_false(part->damaged || graph->totals.damaged);
}

static void test_variant(const void *data) {
  const Variant *variant = data;
  guint programs = variant->programs * (g_test_thorough() ? 50 : 1);
  for (guint seed = variant->first_seed; seed < variant->first_seed + programs; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) program = program_generate(random);
    for (guint team_size = 1; team_size <= MAX_TEAM; team_size++)
      check_run(variant, program, seed, team_size);
  }
}

int main(int argc, char **argv) {
  static const Variant variants[] = {
      {"/schedules/whole", 0, 80, 1 << 16},
      {"/schedules/skewed-clocks", 10000, 40, 1 << 16, 500 * MS},
      {"/schedules/one-event-chunks", 20000, 10, 1},
      {"/schedules/incremental", 30000, 30, 24, 1 * MS, true},
      {"/schedules/incremental-one-event-chunks", 40000, 10, 1, 0, true},
  };
  g_test_init(&argc, &argv, NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(variants); i++)
    g_test_add_data_func(variants[i].path, &variants[i], test_variant);
  return g_test_run();
}
