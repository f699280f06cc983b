/* Costs and sums under random changes to random programs, against their plain definitions. */
#include "program.h"

#include <math.h>

#define N_SEEDS 150
#define MAX_TEAM 4

static ParspanReport *random_report(GRand *random) {
  g_autoptr(GArray) program = program_generate(random);
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->is_varied = true;
  program_play(program, script, random, 1 + random_below(random, MAX_TEAM), 0);
  return script_report(script);
}

static ParspanTarget *random_target(const ParspanRun *run, ParspanTargetKind kind, GRand *random) {
  uint32_t count = kind == PARSPAN_TARGET_SITE     ? run->graph->n_sites
                   : kind == PARSPAN_TARGET_REGION ? run->graph->contexts.count
                                                   : run->origins->n_stacks;
  ParspanTarget *target = g_new(ParspanTarget, 1);
  *target = (ParspanTarget){
      .kind = kind, .is_own = g_rand_boolean(random), .covers = g_new0(bool, count)};
  for (uint32_t i = 1; i < count; i++)
    target->covers[i] = random_below(random, 3) == 0;
  return target;
}

static ParspanScenario *random_scenario(const ParspanRun *run, GRand *random) {
  g_autoptr(GArray) changes = parspan_changes_new();
  for (guint count = random_below(random, 4); count > 0; count--) {
    ParspanChange change = {random_below(random, PARSPAN_N_CHANGE_KINDS)};
    change.target = random_target(run, random_below(random, PARSPAN_TARGET_SITE + 1), random);
    change.factor = g_rand_double_range(random, 0.5, 9);
    change.width = g_rand_double_range(random, 0.5, 2);
    g_array_append_val(changes, change);
  }
  g_autofree double *inflation = g_new(double, run->graph->n_sites);
  for (uint32_t i = 0; i < run->graph->n_sites; i++)
    inflation[i] = g_rand_double_range(random, 1, 3);
  return parspan_scenario_new(run, changes, g_rand_boolean(random) ? inflation : NULL);
}

static void test_blocks_cost_what_their_strands_do(void) {
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(ParspanReport) report = random_report(random);
    g_autoptr(ParspanScenario) scenario = random_scenario(report->run, random);
    const ParspanGraph *graph = report->run->graph;
    uint32_t first = random_below(random, graph->strands.count);
    uint32_t count = MIN(graph->strands.count - first, PARSPAN_BLOCK);
    uint64_t work_ns[PARSPAN_BLOCK];
    uint64_t span_ns[PARSPAN_BLOCK];
    parspan_scenario_costs(graph, &(ParspanSweep){scenario}, first, count, work_ns, span_ns);
    for (uint32_t i = 0; i < count; i++) {
      ParspanCost cost = parspan_scenario_cost(scenario, first + i);
      g_assert_cmpfloat(fabs((double)work_ns[i] - cost.work_ns), <=, 1);
      g_assert_cmpfloat(fabs((double)span_ns[i] - cost.span_ns - cost.lead_in_ns), <=, 1);
    }
  }
}

static void test_the_path_is_summed_once(void) {
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(ParspanReport) report = random_report(random);
    g_autoptr(ParspanTrial) trial = parspan_trial_new(random_scenario(report->run, random));
    uint64_t work_ns = 0;
    for (uint32_t i = 0; i < report->run->mixes->mixes.count; i++)
      work_ns += trial->mix_work_ns[i];
    g_assert_cmpuint(work_ns, ==, trial->evaluation->work_ns);
  }
}

static void test_each_of_many_sites_has_its_own_price(void) {
  enum {
    FIRST = 100,
    COUNT = 700
  };
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (uint32_t site = FIRST; site < FIRST + COUNT; site++) {
    script_add_site(script, site, PARSPAN_SITE_TASK, "many.c", site);
    EMIT(script->main, 0, SPAWN, site);
    EMIT(script->main, 0, BEGIN_LAST);
    EMIT(script->main, 10 * US, END);
  }
  g_autoptr(ParspanReport) before = script_report(script);
  g_autoptr(GArray) changes = changes_parse(before, "*2 many.c:110 *5 many.c:790");
  g_autoptr(ParspanReport) after = parspan_report_change(before, changes);
  g_assert_cmpuint(after->work_ns, ==, (COUNT * 10 - 5 - 8) * US);
}

static bool is_under(const ParspanGraph *graph, uint32_t node, const bool *sites) {
  while (node && !sites[graph->nodes.at[node].site])
    node = graph->nodes.at[node].parent;
  return node;
}

static void test_a_site_has_its_descendants(void) {
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(ParspanReport) report = random_report(random);
    const ParspanGraph *graph = report->run->graph;
    ParspanTarget *target = random_target(report->run, PARSPAN_TARGET_SITE, random);
    target->is_own = false;
    g_autoptr(GArray) changes = g_array_append_vals(
        parspan_changes_new(), &(ParspanChange){PARSPAN_CHANGE_SPEEDUP, target, 2}, 1);
    g_autoptr(ParspanScenario) scenario = parspan_scenario_new(report->run, changes, NULL);
    for (uint32_t i = 1; i < graph->strands.count; i++)
      g_assert_cmpfloat(parspan_scenario_cost(scenario, i).work_ns *
                            (is_under(graph, graph->strands.at[i].node, target->covers) ? 2 : 1),
                        ==, parspan_scenario_cost(report->outcome->trial->scenario, i).work_ns);
  }
}

static void test_a_site_has_the_worst_basis_below_it(void) {
  guint n_inherited = 0;
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(ParspanReport) base = random_report(random);
    for (uint32_t site = 1; site < base->sites->count; site++) {
      base->run->graph->facts[site].estimated = random_below(random, 4) == 0;
      base->run->graph->facts[site].unmodelled = random_below(random, 8) == 0;
    }
    g_autoptr(ParspanReport) report = parspan_report_change(base, NULL);
    g_autoptr(ParspanReport) again = parspan_report_change(report, NULL);
    const ParspanNode *nodes = report->run->graph->nodes.at;
    g_autofree ParspanBasis *worst = g_new0(ParspanBasis, report->sites->count);
    for (uint32_t i = 1; i < report->run->graph->nodes.count; i++)
      for (uint32_t above = i; above; above = nodes[above].parent)
        worst[nodes[above].site] =
            MAX(worst[nodes[above].site], report->outcome->all_rows[nodes[i].site].own_basis);
    for (uint32_t site = 1; site < report->sites->count; site++) {
      g_assert_cmpint(report->outcome->all_rows[site].basis, ==, worst[site]);
      g_assert_cmpint(again->outcome->all_rows[site].basis, ==, worst[site]);
      n_inherited += worst[site] != report->outcome->all_rows[site].own_basis;
    }
  }
  g_assert_cmpuint(n_inherited, >, 0);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/price/blocks", test_blocks_cost_what_their_strands_do);
  g_test_add_func("/price/sums", test_the_path_is_summed_once);
  g_test_add_func("/price/many-sites", test_each_of_many_sites_has_its_own_price);
  g_test_add_func("/price/descendants", test_a_site_has_its_descendants);
  g_test_add_func("/price/basis", test_a_site_has_the_worst_basis_below_it);
  return g_test_run();
}
