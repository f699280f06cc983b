/* Rows for what lies inside the strands: annotated regions, and sampled functions and lines. */
#include "profiles/report.h"

#include <math.h>
#include <string.h>

/* An error is two standard deviations: it holds nineteen times in twenty. */
#define DEVIATIONS 2

static int by_critical_then_work(uint64_t critical_ns, uint64_t other_critical_ns, uint64_t work_ns,
                                 uint64_t other_work_ns) {
  return critical_ns != other_critical_ns ? parspan_descending(critical_ns, other_critical_ns)
                                          : parspan_descending(work_ns, other_work_ns);
}

static int compare_regions(const void *a, const void *b) {
  const ParspanRegionRow *first = a;
  const ParspanRegionRow *second = b;
  return by_critical_then_work(first->critical_ns, second->critical_ns, first->work_ns,
                               second->work_ns);
}

static int compare_code(const void *a, const void *b) {
  const ParspanCodeRow *first = a;
  const ParspanCodeRow *second = b;
  return by_critical_then_work(first->critical_ns, second->critical_ns, first->work_ns,
                               second->work_ns);
}

static GArray *list_regions(const ParspanReport *report) {
  const ParspanGraph *graph = report->run->graph;
  g_autofree ParspanRegionRow *all = g_new0(ParspanRegionRow, graph->n_regions);
  for (uint32_t i = 1; i < graph->contexts.count; i++) {
    for (uint32_t context = i; context; context = graph->contexts.at[context].outer) {
      ParspanRegionRow *row = &all[graph->contexts.at[context].region];
      row->work_ns += report->outcome->trial->context_work_ns[i];
      row->critical_ns += report->outcome->trial->context_critical_ns[i];
      parspan_usage_add(&row->usage, graph->contexts.at[i].usage);
    }
  }
  GArray *rows = g_array_new(FALSE, FALSE, sizeof(ParspanRegionRow));
  for (uint32_t i = 1; i < graph->n_regions; i++) {
    all[i].name = g_array_index(report->part->regions, char *, i);
    all[i].count = graph->regions[i].count;
    if (all[i].count || all[i].work_ns)
      g_array_append_val(rows, all[i]);
  }
  g_array_sort(rows, compare_regions);
  return rows;
}

static ParspanCodeRow code_row(const ParspanSpot *spot, const ParspanShare *share) {
  return (ParspanCodeRow){.spot = spot,
                          .work_ns = parspan_whole(share->work_ns),
                          .critical_ns = parspan_whole(share->critical_ns),
                          .work_error_ns = parspan_whole(DEVIATIONS * sqrt(share->work_variance)),
                          .critical_error_ns =
                              parspan_whole(DEVIATIONS * sqrt(share->critical_variance)),
                          .samples = share->hits};
}

static void clear_code_row(void *row) {
  g_clear_pointer(&((ParspanCodeRow *)row)->callers, g_array_unref);
}

static ParspanShare *share_by(const ParspanReport *report, bool functions) {
  const ParspanOrigins *origins = report->run->origins;
  g_autofree uint32_t *keys = g_new(uint32_t, origins->n_stacks);
  for (uint32_t i = 0; i < origins->n_stacks; i++)
    keys[i] = functions ? origins->by_stack[i].function : origins->by_stack[i].line;
  return parspan_trial_share(report->outcome->trial, keys, origins->spots.count);
}

static void add_caller(ParspanCodeRow *row, const ParspanSpot *caller, const ParspanShare *share) {
  if (!row->callers)
    row->callers = g_array_new(FALSE, FALSE, sizeof(ParspanCodeRow));
  guint i = 0;
  while (i < row->callers->len && g_array_index(row->callers, ParspanCodeRow, i).spot != caller)
    i++;
  if (i == row->callers->len)
    g_array_append_vals(row->callers, &(ParspanCodeRow){.spot = caller}, 1);
  g_array_index(row->callers, ParspanCodeRow, i).work_ns += parspan_whole(share->work_ns);
  g_array_index(row->callers, ParspanCodeRow, i).critical_ns += parspan_whole(share->critical_ns);
}

/* Credits each function on a stack once, with the line that called its outermost call. A library's
 * function has the user's nearest line as its caller. */
static void credit_stack(const ParspanReport *report, ParspanCodeRow *rows, uint32_t *last_seen,
                         uint32_t leaf, const ParspanShare *share) {
  const ParspanOrigins *origins = report->run->origins;
  const ParspanStack *stacks = (const ParspanStack *)report->part->samples->stacks->data;
  for (uint32_t stack = leaf; stack; stack = stacks[stack].caller) {
    uint32_t function = origins->by_stack[stack].function;
    const ParspanOrigin *above = &origins->by_stack[stacks[stack].caller];
    uint32_t outer = above->function;
    if (outer == function || last_seen[function] == leaf)
      continue;
    last_seen[function] = leaf;
    rows[function].total_work_ns += parspan_whole(share->work_ns);
    rows[function].total_critical_ns += parspan_whole(share->critical_ns);
    uint32_t caller = above->owner_line ? above->owner_line : above->owner ? above->owner : outer;
    if (caller)
      add_caller(&rows[function], &origins->spots.at[caller], share);
  }
}

static void add_totals(const ParspanReport *report, ParspanCodeRow *rows) {
  const ParspanOrigins *origins = report->run->origins;
  g_autofree uint32_t *itself = g_new(uint32_t, origins->n_stacks);
  for (uint32_t i = 0; i < origins->n_stacks; i++)
    itself[i] = i;
  g_autofree ParspanShare *shares =
      parspan_trial_share(report->outcome->trial, itself, origins->n_stacks);
  g_autofree uint32_t *last_seen = g_new0(uint32_t, origins->spots.count);
  for (uint32_t i = 1; i < origins->n_stacks; i++)
    if (shares[i].hits)
      credit_stack(report, rows, last_seen, i, &shares[i]);
}

static GArray *list_code(ParspanReport *report, bool functions) {
  const ParspanOrigins *origins = report->run->origins;
  g_autofree ParspanShare *shares = share_by(report, functions);
  g_autofree ParspanCodeRow *all = g_new0(ParspanCodeRow, origins->spots.count);
  for (uint32_t i = 0; i < origins->spots.count; i++)
    all[i] = code_row(&origins->spots.at[i], &shares[i]);
  if (functions) {
    report->unsampled = all[0];
    add_totals(report, all);
    clear_code_row(&all[0]);
  }
  GArray *rows = g_array_new(FALSE, FALSE, sizeof(ParspanCodeRow));
  g_array_set_clear_func(rows, clear_code_row);
  for (uint32_t i = 1; i < origins->spots.count; i++) {
    if (all[i].callers)
      g_array_sort(all[i].callers, compare_code);
    if (all[i].samples || all[i].total_work_ns || all[i].callers)
      g_array_append_val(rows, all[i]);
  }
  g_array_sort(rows, compare_code);
  return rows;
}

void parspan_report_add_code(ParspanReport *report) {
  report->regions = list_regions(report);
  report->functions = list_code(report, true);
  report->lines = list_code(report, false);
}

char *parspan_spot_where(const ParspanSpot *spot) {
  if (spot->line)
    return g_strdup_printf("%s:%u", basename(spot->file), spot->line);
  return g_strdup(spot->file ? basename(spot->file) : spot->module ? basename(spot->module) : "");
}
