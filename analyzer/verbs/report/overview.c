#include "verbs/report/overview.h"

#include "profiles/flame.h"
#include "profiles/order.h"
#include "whatif/breadth.h"

#define BREADTH_BINS 400U
#define MOST_FLAME_NODES 1000U

static void put_breadth(ParspanItem *breadth, const ParspanReport *report) {
  double parallelism[BREADTH_BINS];
  uint32_t sites[BREADTH_BINS];
  parspan_breadth_measure(report->outcome->trial, BREADTH_BINS, parallelism, sites);
  ParspanItem *bins = parspan_put_list(breadth, "parallelism");
  for (uint32_t i = 0; i < BREADTH_BINS; i++)
    parspan_put_ratio(bins, NULL, parallelism[i]);
  ParspanItem *stretches = parspan_put_list(breadth, "stretches");
  for (uint32_t first = 0, end = 0; first < BREADTH_BINS; first = end) {
    while (end < BREADTH_BINS && sites[end] == sites[first])
      end++;
    ParspanItem *stretch = parspan_put_object(stretches, NULL);
    const ParspanRow *row = &report->outcome->all_rows[sites[first]];
    parspan_put_text(stretch, "name", parspan_keep(stretch, parspan_row_title(row)));
    parspan_put_ratio(stretch, "start_ns", (double)report->span_ns * first / BREADTH_BINS);
    parspan_put_ratio(stretch, "end_ns", (double)report->span_ns * end / BREADTH_BINS);
  }
}

/* Each bin has the stretch at its middle, and a stretch is listed once. */
static void put_job_path(ParspanItem *list, const ParspanJobOrder *order) {
  double bin_ns = (double)MAX(order->span_ns, 1) / BREADTH_BINS;
  uint64_t end_ns = 0;
  for (guint i = 0, first = 0; i < order->stretches->len; i++) {
    const ParspanRankStretch *stretch = &g_array_index(order->stretches, ParspanRankStretch, i);
    end_ns += stretch->critical_ns;
    guint end = (guint)MIN((double)end_ns / bin_ns + 0.5, BREADTH_BINS);
    if (end == first)
      continue;
    ParspanItem *object = parspan_put_object(list, NULL);
    parspan_put_count(object, "rank", order->graph->members.at[stretch->member].rank);
    parspan_put_text(object, "place", stretch->place);
    parspan_put_ratio(object, "start_ns", first * bin_ns);
    parspan_put_ratio(object, "end_ns", end * bin_ns);
    first = end;
  }
}

static void put_flame(ParspanItem *list, const ParspanReport *report) {
  g_autoptr(ParspanFlame) flame = parspan_flame_new(report, MOST_FLAME_NODES);
  for (uint32_t i = 0; i < flame->nodes.count; i++) {
    const ParspanFlameNode *node = &flame->nodes.at[i];
    ParspanItem *object = parspan_put_object(list, NULL);
    parspan_put_count(object, "parent", node->parent);
    parspan_put_text(object, "name", node->name);
    parspan_put_text(object, "file", node->file);
    parspan_put_count(object, "line", parspan_unless_zero(node->line));
    parspan_put_flag(object, "is_function", i > 0 && !node->is_site);
    parspan_put_time(object, "work_ns", node->work_ns);
    parspan_put_time(object, "critical_ns", node->critical_ns);
  }
}

void parspan_overview_put_pictures(ParspanDocument *document, const ParspanReport *report,
                                   char *const *source) {
  ParspanItem *page = parspan_put_object(document, NULL, .not_in = ~PARSPAN_IN_PAGE);
  parspan_overview_put_grid(parspan_put_object(page, "whatif"), report, source);
  parspan_put_picture(page, "speedupExplorer", .heading = "Predicted speed-up");
  if (parspan_report_order(report)) {
    put_job_path(parspan_put_list(page, "job_path"), parspan_report_order(report));
    parspan_put_picture(page, "jobPathChart",
                        .heading = "The job's critical path, from rank to rank");
  }
  if (!report->totals.is_folded)
    put_breadth(parspan_put_object(page, "breadth"), report);
  parspan_put_picture(page, "breadthChart", .heading = "Parallelism along the critical path");
  put_flame(parspan_put_list(page, "flame"), report);
  parspan_put_picture(page, "flameGraph", .heading = "Flame graph");
}
