/* The evaluator against slow and plain definitions, on random graphs. */
#include "profile/evaluate.h"

#include <string.h>

#define N_SITES 5
#define MAX_STRANDS 5000

typedef struct {
  ParspanGraph *graph;
  ParspanSkeleton *skeleton;
  uint64_t work_ns[MAX_STRANDS];
  uint64_t span_ns[MAX_STRANDS];
  uint64_t finish_ns[MAX_STRANDS];
} Case;

static uint32_t below(GRand *random, uint32_t limit) {
  return (uint32_t)g_rand_int_range(random, 0, (gint32)limit);
}

static void given_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                        uint64_t *work_ns, uint64_t *span_ns) {
  const Case *given = data;
  memcpy(work_ns, given->work_ns + first, count * sizeof *work_ns);
  memcpy(span_ns, given->span_ns + first, count * sizeof *span_ns);
}

/* Relaxes every edge until nothing changes, so it assumes no order. */
static void relax(Case *test) {
  const ParspanGraph *graph = test->graph;
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t i = 1; i < graph->strands.count + graph->edges.count; i++) {
      ParspanEdge edge = i < graph->strands.count ? (ParspanEdge){graph->strands.at[i].previous, i}
                                                  : graph->edges.at[i - graph->strands.count];
      uint64_t through_ns = test->finish_ns[edge.from] + test->span_ns[edge.to];
      changed |= through_ns > test->finish_ns[edge.to];
      test->finish_ns[edge.to] = MAX(test->finish_ns[edge.to], through_ns);
    }
  }
}

static Case *case_new(guint seed) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  Case *test = g_new0(Case, 1);
  ParspanGraph *graph = test->graph = parspan_graph_new(N_SITES);
  for (uint32_t count = below(random, 30); count > 0; count--)
    parspan_graph_add_node(graph, below(random, graph->nodes.count), 1 + below(random, N_SITES - 1),
                           below(random, 2) ? PARSPAN_NODE_ASYNC : PARSPAN_NODE_FINISH);
  /* A few are longer than the block of costs that the evaluator asks for at once. */
  uint32_t strands = 1 + below(random, seed % 25 ? 60 : MAX_STRANDS);
  for (uint32_t i = 1; i < strands; i++) {
    parspan_graph_add_strand(graph, below(random, i), below(random, graph->nodes.count));
    for (uint32_t count = below(random, 3); count > 0; count--)
      parspan_graph_add_edge(graph, below(random, i));
    test->work_ns[i] = (uint64_t)below(random, 1000) << (seed % 2 * 30);
    test->span_ns[i] = test->work_ns[i] / (1 + below(random, 4));
  }
  relax(test);
  test->skeleton = parspan_skeleton_new(graph, seed % 3 == 0);
  return test;
}

static void case_free(Case *test) {
  parspan_skeleton_free(test->skeleton);
  parspan_graph_free(test->graph);
  g_free(test);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Case, case_free)

static bool has_edge(const ParspanGraph *graph, uint32_t from, uint32_t to) {
  for (uint32_t i = 0; i < graph->edges.count; i++)
    if (graph->edges.at[i].from == from && graph->edges.at[i].to == to)
      return true;
  return graph->strands.at[to].previous == from;
}

static void check_path(const Case *test, const ParspanEvaluation *result) {
  uint64_t critical_ns[N_SITES] = {0};
  for (uint32_t i = 0; i < result->path.count; i++) {
    ParspanStep step = parspan_path_step(result, i);
    g_assert_true(has_edge(
        test->graph, i + 1 < result->path.count ? result->path.at[i + 1].strand : 0, step.strand));
    g_assert_cmpuint(step.span_ns, ==, test->span_ns[step.strand]);
    critical_ns[parspan_graph_site_of(test->graph, step.strand)] += step.span_ns;
  }
  uint64_t sum_ns = 0;
  for (uint32_t site = 0; site < N_SITES; site++) {
    g_assert_cmpuint(result->sites[site].critical_ns, ==, critical_ns[site]);
    sum_ns += critical_ns[site];
  }
  g_assert_cmpuint(sum_ns, ==, result->span_ns);
}

static void test_longest_path(void) {
  for (guint seed = 0; seed < 500; seed++) {
    g_autoptr(Case) test = case_new(seed);
    g_autoptr(ParspanEvaluation) result = parspan_evaluate(test->skeleton, given_costs, test, 0);
    uint64_t work_ns = 0;
    uint64_t span_ns = 0;
    for (uint32_t i = 0; i < test->graph->strands.count; i++) {
      work_ns += test->work_ns[i];
      span_ns = MAX(span_ns, test->finish_ns[i]);
    }
    g_assert_cmpuint(result->work_ns, ==, work_ns);
    g_assert_cmpuint(result->span_ns, ==, span_ns);
    check_path(test, result);
  }
}

static void test_chosen_end(void) {
  for (guint seed = 0; seed < 200; seed++) {
    g_autoptr(Case) test = case_new(seed);
    uint32_t end = test->graph->strands.count / 2;
    g_autoptr(ParspanEvaluation) result = parspan_evaluate(test->skeleton, given_costs, test, end);
    g_assert_cmpuint(result->span_ns, ==, test->finish_ns[end]);
    check_path(test, result);
  }
}

/* The outermost instance of `site` at or above `node`, or 0. */
static uint32_t outermost(const ParspanGraph *graph, uint32_t node, uint32_t site) {
  uint32_t found = 0;
  for (; node != 0; node = graph->nodes.at[node].parent)
    found = graph->nodes.at[node].site == site ? node : found;
  return found;
}

static void add_instance(const Case *test, uint32_t node, ParspanSiteCost *cost) {
  const ParspanGraph *graph = test->graph;
  uint64_t work_ns = 0;
  uint64_t start_ns = UINT64_MAX;
  uint64_t finish_ns = 0;
  for (uint32_t i = 1; i < graph->strands.count; i++) {
    uint32_t owner = graph->strands.at[i].node;
    cost->own_strands += owner == node;
    cost->own_work_ns += owner == node ? test->work_ns[i] : 0;
    if (outermost(graph, owner, graph->nodes.at[node].site) != node)
      continue;
    work_ns += test->work_ns[i];
    start_ns = MIN(start_ns, test->finish_ns[i] - test->span_ns[i]);
    finish_ns = MAX(finish_ns, test->finish_ns[i]);
  }
  cost->instances++;
  cost->work_ns += work_ns;
  cost->span_ns += MIN(finish_ns - start_ns, work_ns);
}

static void test_sites_count_recursion_once(void) {
  for (guint seed = 0; seed < 300; seed++) {
    g_autoptr(Case) test = case_new(seed);
    g_autoptr(ParspanEvaluation) result = parspan_evaluate(test->skeleton, given_costs, test, 0);
    ParspanSiteCost expected[N_SITES] = {0};
    for (uint32_t node = 1; node < test->graph->nodes.count; node++)
      add_instance(test, node, &expected[test->graph->nodes.at[node].site]);
    for (uint32_t site = 1; site < N_SITES; site++) {
      g_assert_cmpuint(result->sites[site].instances, ==, expected[site].instances);
      g_assert_cmpuint(result->sites[site].own_strands, ==, expected[site].own_strands);
      g_assert_cmpuint(result->sites[site].own_work_ns, ==, expected[site].own_work_ns);
      g_assert_cmpuint(result->sites[site].work_ns, ==, expected[site].work_ns);
      g_assert_cmpuint(result->sites[site].span_ns, ==, expected[site].span_ns);
    }
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/evaluate/longest-path", test_longest_path);
  g_test_add_func("/evaluate/chosen-end", test_chosen_end);
  g_test_add_func("/evaluate/sites-count-recursion-once", test_sites_count_recursion_once);
  return g_test_run();
}
