/* A row for each site, and the stretches of the critical path. */
#include "whatif/outcome.h"

#define MAX_STRETCHES 100U
/* A thread's own code decides a site's basis from this share of the site's span. */
#define OWN_SHARE 0.05
#define MANY_CORES 64
/* Below this, a region's own strands are the compiler's and the runtime's glue. */
#define GLUE_STRAND_NS 3000
#define GLUE_TOTAL_NS 500000
/* In one run alone, a strand looks interrupted from this cost, and this many times its like. */
#define INTERRUPT_LEAST_NS 5000
#define INTERRUPT_MOST_NS 2000000
#define OUTLIER 20

/* Its span is measured against its time on a large machine, where the work counts too. */
static bool own_code_counts(const ParspanRow *row, uint64_t own_ns, uint32_t threads) {
  const ParspanSiteCost *cost = &row->cost;
  if (own_ns == cost->work_ns)
    return true;
  return parspan_ratio(own_ns / MAX(threads, 1), MAX(cost->span_ns, cost->work_ns / MANY_CORES)) >=
             OWN_SHARE &&
         own_ns / MAX(threads, 1) >= GLUE_TOTAL_NS && own_ns >= GLUE_STRAND_NS * cost->own_strands;
}

/* What samples showed is a share of the recorded cost, and changes with the rest. No thread number
 * divides the code of a clause, or code under a lock. */
static void divide_own_code(ParspanRow *row, double scale, ParspanMakeup makeup) {
  uint64_t own_ns = row->cost.own_work_ns;
  row->per_thread_ns = own_ns;
  double explained_ns =
      scale * (double)row->facts.explained_ns +
      (double)own_ns * (makeup.locked + (makeup.clauses > 0.5 ? makeup.clauses : 0));
  row->unknown_ns = own_ns - MIN(parspan_whole(explained_ns), own_ns);
  row->surplus_ns = MIN(parspan_whole(scale * (double)row->facts.surplus_ns), own_ns);
}

bool parspan_row_blocks(const ParspanRow *row) {
  return row->facts.blocked_ns >= GLUE_TOTAL_NS * row->cost.instances &&
         parspan_ratio(row->facts.blocked_ns, row->cost.span_ns) >= OWN_SHARE;
}

/* A region's own code may be divided by thread number, unless samples show that it is not. A
 * thread's own code may spin or signal in ways that leave no event. */
static void judge_basis(ParspanRow *row, double scale, ParspanMakeup makeup) {
  const ParspanSiteFacts *facts = &row->facts;
  ParspanSiteKind kind = row->site->kind;
  bool is_team = (kind == PARSPAN_SITE_PARALLEL || kind == PARSPAN_SITE_TEAMS) &&
                 facts->team_choices != 1U << PARSPAN_TEAM_SERIAL;
  bool hands_over = facts->marks & 1U << PARSPAN_MARK_HANDED_OVER;
  if (is_team)
    divide_own_code(row, scale, makeup);
  if (facts->unmodelled || facts->unjoined ||
      facts->marks & (1U << PARSPAN_MARK_LAST_ARRIVAL | 1U << PARSPAN_MARK_UNSEEN_TAKER) ||
      (kind == PARSPAN_SITE_THREAD &&
       (parspan_row_blocks(row) ||
        (!hands_over && own_code_counts(row, row->cost.own_work_ns, 1)))))
    row->own_basis = PARSPAN_BASIS_LOWER_BOUND;
  else if (facts->as_scheduled || hands_over || facts->team_choices & 1U << PARSPAN_TEAM_UNSURE ||
           (is_team && own_code_counts(row, row->unknown_ns, facts->largest_team)))
    row->own_basis = PARSPAN_BASIS_AS_SCHEDULED;
  else if (facts->estimated)
    row->own_basis = PARSPAN_BASIS_ESTIMATED;
  row->basis = row->own_basis;
}

static void inherit_bases(ParspanRow *rows, const ParspanSkeleton *skeleton) {
  const ParspanGraph *graph = skeleton->graph;
  g_autofree uint8_t *below = g_new0(uint8_t, skeleton->heads.count);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    uint8_t basis = (uint8_t)rows[graph->nodes.at[i].site].own_basis;
    if (basis != PARSPAN_BASIS_EXACT)
      below[parspan_head_of(skeleton, i)] = MAX(below[parspan_head_of(skeleton, i)], basis);
  }
  for (uint32_t i = skeleton->heads.count - 1; i > 0; i--) {
    ParspanRow *row = &rows[parspan_head_node(skeleton, i)->site];
    uint32_t parent = skeleton->heads.at[i].parent;
    row->basis = MAX(row->basis, (ParspanBasis)below[i]);
    below[parent] = MAX(below[parent], below[i]);
  }
}

/* Other costs seldom change a site's own basis, and then the tree need not be read again. */
static void add_bases(ParspanOutcome *outcome) {
  ParspanRow *rows = outcome->all_rows;
  const ParspanOutcome *base = outcome->base;
  for (uint32_t i = 0; base && i < outcome->run->sites->count; i++)
    base = rows[i].own_basis == base->all_rows[i].own_basis ? base : NULL;
  for (uint32_t i = 0; base && i < outcome->run->sites->count; i++)
    rows[i].basis = base->all_rows[i].basis;
  if (!base)
    inherit_bases(rows, outcome->run->skeleton);
}

/* A loop's tasks and nested regions are lined up by its schedule too. */
static uint64_t capped_ns(const ParspanRow *row) {
  if (row->own_basis != PARSPAN_BASIS_AS_SCHEDULED)
    return 0;
  if (row->facts.as_scheduled || row->per_thread_ns)
    return row->facts.as_scheduled ? row->cost.span_ns
                                   : MIN(row->cost.critical_ns, row->unknown_ns);
  return row->facts.marks & 1U << PARSPAN_MARK_HANDED_OVER ? 0 : row->cost.critical_ns;
}

static int by_critical_time(const void *a, const void *b) {
  const ParspanSiteCost *first = &(*(ParspanRow *const *)a)->cost;
  const ParspanSiteCost *second = &(*(ParspanRow *const *)b)->cost;
  int order = parspan_descending(first->critical_ns, second->critical_ns);
  return order ? order : parspan_descending(first->work_ns, second->work_ns);
}

static int by_length(const void *a, const void *b) {
  return parspan_descending(((const ParspanPathStretch *)a)->critical_ns,
                            ((const ParspanPathStretch *)b)->critical_ns);
}

static void keep_longest(GArray *path) {
  g_array_sort(path, by_length);
  g_array_set_size(path, MIN(path->len, MAX_STRETCHES));
}

const ParspanRow *parspan_outcome_find_twin(const ParspanOutcome *outcome, const ParspanRow *row,
                                            ParspanSiteKind kind) {
  const ParspanSourceName *name = &row->site->name;
  bool is_combined =
      row->site->kind == PARSPAN_SITE_LOOP || row->site->kind == PARSPAN_SITE_PARALLEL;
  for (guint i = 0; is_combined && row->site->kind != kind && name->file && i < outcome->rows->len;
       i++) {
    const ParspanRow *other = outcome->rows->pdata[i];
    if (other->site->kind == kind && other->site->name.line == name->line &&
        g_strcmp0(other->site->name.file, name->file) == 0)
      return other;
  }
  return row->site->kind == kind ? row : NULL;
}

bool parspan_row_looks_interrupted(const ParspanRow *row, uint64_t span_ns) {
  return span_ns >= INTERRUPT_LEAST_NS && span_ns <= INTERRUPT_MOST_NS &&
         span_ns / OUTLIER > row->cost.own_work_ns / MAX(row->cost.own_strands, 1);
}

static void walk_path(ParspanOutcome *outcome, const ParspanGraph *graph,
                      const ParspanEvaluation *evaluation) {
  outcome->path = g_array_new(FALSE, FALSE, sizeof(ParspanPathStretch));
  ParspanPathStretch stretch = {0};
  for (uint32_t i = evaluation->path.count; i > 0; i--) {
    ParspanStep step = parspan_path_step(evaluation, i - 1);
    ParspanRow *row = &outcome->all_rows[parspan_graph_site_of(graph, step.strand)];
    if (!step.span_ns)
      continue;
    row->noise_ns +=
        graph->strands.at[step.strand].cost_ns && parspan_row_looks_interrupted(row, step.span_ns)
            ? step.span_ns
            : 0;
    if (stretch.row && stretch.row != row) {
      g_array_append_val(outcome->path, stretch);
      stretch = (ParspanPathStretch){.start_ns = stretch.start_ns + stretch.critical_ns};
    }
    stretch.row = row;
    stretch.critical_ns += step.span_ns;
    if (outcome->path->len == 4 * MAX_STRETCHES)
      keep_longest(outcome->path);
  }
  if (stretch.row)
    g_array_append_val(outcome->path, stretch);
  keep_longest(outcome->path);
}

/* Its own work, over that of the recording. */
static double scale_of(const ParspanOutcome *outcome, uint32_t site) {
  return outcome->base ? parspan_ratio(outcome->all_rows[site].cost.own_work_ns,
                                       outcome->base->all_rows[site].cost.own_work_ns)
                       : parspan_scenario_growth(outcome->trial->scenario, site).work;
}

/* Instances that were folded away have left only the sum of their recorded spans, which is taken to
 * change as the site's work does. */
static ParspanSiteCost cost_of(const ParspanOutcome *outcome, uint32_t site) {
  ParspanSiteCost cost = outcome->trial->evaluation->sites[site];
  uint64_t folded_ns = MIN(outcome->run->graph->facts[site].folded.span_ns, cost.span_ns);
  if (!folded_ns)
    return cost;
  uint64_t base_ns = outcome->base ? outcome->base->all_rows[site].cost.work_ns : 0;
  cost.span_ns -= folded_ns;
  cost.span_ns +=
      base_ns
          ? parspan_whole((double)MIN(folded_ns, base_ns) * parspan_ratio(cost.work_ns, base_ns))
          : folded_ns;
  cost.span_ns = MIN(cost.span_ns, cost.work_ns);
  return cost;
}

void parspan_outcome_add_rows(ParspanOutcome *outcome) {
  const ParspanGraph *graph = outcome->run->graph;
  const ParspanEvaluation *evaluation = outcome->trial->evaluation;
  outcome->all_rows = g_new(ParspanRow, graph->n_sites);
  outcome->rows = g_ptr_array_new();
  for (uint32_t i = 0; i < graph->n_sites; i++) {
    const ParspanSite *site = &outcome->run->sites->at[i];
    ParspanRow *row = &outcome->all_rows[i];
    *row = (ParspanRow){.site = site,
                        .before = site->before ? &outcome->run->sites->at[site->before] : NULL,
                        .cost = cost_of(outcome, i),
                        .facts = graph->facts[i]};
    if (row->cost.instances || row->cost.own_work_ns) {
      judge_basis(row, scale_of(outcome, i), outcome->run->makeups[i]);
      g_ptr_array_add(outcome->rows, row);
    }
    row->capped_ns = capped_ns(row);
    outcome->capped_ns += row->capped_ns;
    outcome->surplus_ns += row->surplus_ns;
    outcome->serial_ns += site->kind == PARSPAN_SITE_SERIAL ? row->cost.own_work_ns : 0;
  }
  if (outcome->rows->len == 1)
    ((ParspanRow *)outcome->rows->pdata[0])->is_whole = true;
  g_ptr_array_sort(outcome->rows, by_critical_time);
  walk_path(outcome, graph, evaluation);
  add_bases(outcome);
}
