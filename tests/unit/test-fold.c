/* However often and wherever a graph is folded, its totals and its sites' figures stay the same. */
#include "program.h"

#include "profile/fields.h"
#include "profile/fold/fold.h"
#include "profile/fold/stored.h"

#include <inttypes.h>

#define MAX_TEAM 4

static void describe_sites(GString *text, const ParspanTrial *trial, const ParspanGraph *graph) {
  for (uint32_t i = 0; i < graph->n_sites; i++) {
    const ParspanSiteCost *site = &trial->evaluation->sites[i];
    if (site->instances || site->work_ns)
      g_string_append_printf(text,
                             "site %u: %" PRIu64 " times, work %" PRIu64 ", own %" PRIu64
                             ", span %" PRIu64 ", critical %" PRIu64 ", held %" PRIu64 "\n",
                             i, site->instances, site->work_ns, site->own_work_ns, site->span_ns,
                             site->critical_ns, graph->facts[i].held_ns);
  }
}

static void describe_region(GString *text, const ParspanTrial *trial, const ParspanGraph *graph,
                            uint32_t region) {
  uint64_t work_ns = 0;
  uint64_t critical_ns = 0;
  for (uint32_t i = 0; i < graph->contexts.count; i++) {
    work_ns += parspan_context_has(graph, i, region) ? trial->context_work_ns[i] : 0;
    critical_ns += parspan_context_has(graph, i, region) ? trial->context_critical_ns[i] : 0;
  }
  g_string_append_printf(text, "region %u: work %" PRIu64 ", critical %" PRIu64 "\n", region,
                         work_ns, critical_ns);
}

static char *describe(ParspanPart *part, ParspanSites *sites, ParspanGraph *graph) {
  g_autoptr(ParspanSkeleton) skeleton = parspan_skeleton_new(graph, false);
  ParspanRun run = {.part = part,
                    .sites = sites,
                    .graph = graph,
                    .origins = parspan_origins_new(NULL),
                    .skeleton = skeleton};
  g_autofree ParspanHit *hits = g_steal_pointer(&graph->hits.at);
  uint32_t n_hits = graph->hits.count;
  graph->hits.count = 0;
  run.mixes = parspan_mixes_new(graph, NULL);
  g_autoptr(ParspanTrial) trial = parspan_trial_new(parspan_scenario_new(&run, NULL, NULL));
  GString *text = g_string_new(NULL);
  g_string_printf(text,
                  "work %" PRIu64 ", span %" PRIu64 ", with blocking %" PRIu64 ", %" PRIu64
                  " tasks, %" PRIu64 " missing\n",
                  trial->evaluation->work_ns, trial->evaluation->span_ns, trial->blocking->span_ns,
                  graph->totals.tasks, graph->totals.missing_events);
  describe_sites(text, trial, graph);
  for (uint32_t region = 1; region < graph->n_regions; region++)
    describe_region(text, trial, graph, region);
  parspan_origins_free(run.origins);
  parspan_mixes_free(run.mixes);
  graph->hits.at = g_steal_pointer(&hits);
  graph->hits.count = n_hits;
  return g_string_free(text, FALSE);
}

static ParspanGraph *build_folding(const ParspanPart *part, const ParspanSites *sites,
                                   GRand *random) {
  ParspanBuilder *builder = parspan_builder_new(part, sites, (ParspanPhase){0}, NULL);
  for (guint i = 0; i < part->chunks->len; i++)
    parspan_builder_add_chunk(builder, &g_array_index(part->chunks, ParspanChunk, i));
  guint most_events =
      (4U << random_below(random, 7)) + (guint)(g_bytes_get_size(part->bytes) >> 12);
  while (parspan_builder_advance(builder, 1 + random_below(random, most_events)))
    parspan_builder_fold(builder, random_below(random, 3));
  ParspanGraph *graph = parspan_builder_finish(builder);
  parspan_graph_fold(graph, false, random_below(random, 3));
  return graph;
}

static ParspanGraph *load(ParspanPart *part, const ParspanSites *sites, const GByteArray *records,
                          guint length) {
  g_array_set_size(part->fact_chunks, 0);
  g_array_append_vals(part->fact_chunks, &(ParspanChunk){{.length = length}, records->data}, 1);
  g_autoptr(GError) error = NULL;
  return parspan_graph_load(part, sites, &error);
}

static void check_part(ParspanPart *part, GRand *random, const char *name) {
  g_autoptr(ParspanSites) sites = parspan_sites_new(part);
  g_autoptr(ParspanGraph) whole =
      parspan_graph_build(part, sites, (ParspanPhase){0}, NULL, NULL, NULL);
  g_autoptr(ParspanGraph) folded = build_folding(part, sites, random);
  g_assert_cmpuint(parspan_graph_count_samples(folded), ==, parspan_graph_count_samples(whole));
  g_autoptr(GByteArray) records = g_byte_array_new();
  parspan_graph_store(folded, &folded->totals, records);
  g_autoptr(ParspanGraph) loaded = load(part, sites, records, records->len);
  g_assert_nonnull(loaded);
  g_autofree char *expected = describe(part, sites, whole);
  g_autofree char *measured = describe(part, sites, loaded);
  if (strcmp(measured, expected) != 0)
    g_error("%s gave\n%s\nin place of\n%s", name, measured, expected);
  g_assert_null(load(part, sites, records, random_below(random, records->len)));
}

static void check_run(const GArray *program, guint seed, guint team_size) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed * MAX_TEAM + team_size);
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->is_varied = true;
  program_play(program, script, random, team_size, 0);
  g_autoptr(ParspanPart) part = script_part(script);
  g_autofree char *name = g_strdup_printf("seed %u on %u threads", seed, team_size);
  check_part(part, random, name);
}

static void test_recorded(const void *path) {
  g_autoptr(GError) error = NULL;
  g_autoptr(ParspanPart) part = parspan_part_open(path, &error);
  g_assert_no_error(error);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  check_part(part, random, path);
}

static void test_random_programs(void) {
  for (guint seed = 0; seed < (g_test_thorough() ? 3000 : 100); seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) program = program_generate(random);
    for (guint team_size = 1; team_size <= MAX_TEAM; team_size++)
      check_run(program, seed, team_size);
  }
}

static void test_more_span_than_work_is_refused(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 1 * MS, END);
  g_autoptr(ParspanPart) part = script_part(script);
  g_autoptr(ParspanSites) sites = parspan_sites_new(part);
  g_autoptr(ParspanGraph) graph =
      parspan_graph_build(part, sites, (ParspanPhase){0}, NULL, NULL, NULL);
  static const ParspanNote notes[] = {
      {1, 1},
      {1, 1, .is_pool = true, .pooled_ns = 1 * MS},
      {1, 1, .lead_in_ns = 1},
      {1, 1, .lead_in_ns = UINT64_MAX},
      {1, 1, .lead_in_ns = 2 * MS, .is_pool = true, .pooled_ns = 1 * MS},
  };
  PARSPAN_VECTOR_PUSH(graph->notes, 0);
  for (size_t i = 0; i < G_N_ELEMENTS(notes); i++) {
    graph->notes.at[0] = notes[i];
    g_autoptr(GByteArray) records = g_byte_array_new();
    parspan_graph_store(graph, &graph->totals, records);
    g_autoptr(ParspanGraph) loaded = load(part, sites, records, records->len);
    g_assert_cmpint(!loaded, ==, notes[i].lead_in_ns > 0);
  }
}

/* Regions of static loops, with a task in each: the graph must not grow with their number. */
static void test_size_is_bounded(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 3000; i++) {
    Thread *team[2];
    script_fork(script, 1 * US, team, 2);
    for (int rank = 0; rank < 2; rank++) {
      EMIT(team[rank], 0, CONSTRUCT, SITE(LOOP));
      EMIT(team[rank], 0, SHARE, 10);
      EMIT(team[rank], (10 + 10 * rank) * US, END_CONSTRUCT);
    }
    thread_run_task(team[0], 5 * US, NULL);
    script_join(team, 2);
  }
  g_autoptr(ParspanPart) part = script_part(script);
  g_autoptr(ParspanSites) sites = parspan_sites_new(part);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(ParspanGraph) whole =
      parspan_graph_build(part, sites, (ParspanPhase){0}, NULL, NULL, NULL);
  g_autoptr(ParspanGraph) folded = build_folding(part, sites, random);
  g_autofree char *expected = describe(part, sites, whole);
  g_autofree char *measured = describe(part, sites, folded);
  g_assert_cmpstr(measured, ==, expected);
  g_assert_cmpuint(whole->strands.count, >, 20000);
  g_assert_cmpuint(folded->strands.count, <, 100);
}

/* A builder that folds is watched, and takes a flow graph's short intervals together. */
static void test_messages_time_is_watched(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (uint64_t key = 1; key <= 1000; key++) {
    EMIT(script->main, 3 * US, FOLLOW, 0, 0);
    EMIT(script->main, 2 * US, FOLLOW, key - 1, 0);
    EMIT(script->main, 1 * US, PASS, key, PARSPAN_PASS_ON);
    if (key % 4 == 0)
      EMIT(script->main, 4 * US, TICK);
  }
  g_autoptr(ParspanPart) part = script_part(script);
  g_autoptr(ParspanSites) sites = parspan_sites_new(part);
  g_autoptr(ParspanGraph) graph =
      parspan_graph_build(part, sites, (ParspanPhase){.is_watched = true}, NULL, NULL, NULL);
  double binned_ns = 0;
  for (uint32_t i = 0; i < graph->time_bins->n_bins; i++)
    binned_ns += graph->time_bins->cells[i].work_ns;
  g_assert_cmpfloat_with_epsilon(binned_ns, 7e6, 1);
  g_assert_cmpuint(graph->totals.idleness.busiest_ns, ==, 7 * MS);
  g_assert_cmpuint(graph->totals.missing_events, ==, 0);
  g_autofree char *text = describe(part, sites, graph);
  assert_contains(text, "work 7000000, span 7000000,");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/fold/impossible-span", test_more_span_than_work_is_refused);
  g_test_add_func("/fold/random-programs", test_random_programs);
  g_test_add_func("/fold/size-is-bounded", test_size_is_bounded);
  g_test_add_func("/fold/messages-are-watched", test_messages_time_is_watched);
  if (argc > 1) /* a part of any real program */
    g_test_add_data_func("/fold/recorded", argv[1], test_recorded);
  return g_test_run();
}
