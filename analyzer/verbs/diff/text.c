#include "verbs/diff/diff.h"

#include "profiles/text.h"

#include <math.h>

#define SHOWN_ROWS 8U
#define SHOWN_FINDINGS 5U
/* A row that changed by less than this share of the work is left for --all. */
#define SHOWN_SHARE 0.005

static ParspanFigure figure_added(ParspanMetric metric, double added) {
  ParspanFigure figure;
  g_snprintf(figure.text, sizeof figure.text, "%s%s",
             added >= 0.5    ? "+"
             : added <= -0.5 ? "-"
                             : "",
             parspan_metric_figure(metric, added).text);
  return figure;
}

static ParspanFigure figure_inflation(double inflation) {
  return inflation < 0 ? (ParspanFigure){"-"} : parspan_figure_ratio(inflation);
}

static void print_values(ParspanPage *page, const ParspanDelta *delta) {
  parspan_page_print(
      page, "%9s %9s %10s %6s%c",
      delta->sides[0] ? parspan_metric_figure(delta->metric, delta->values[0]).text : "new",
      delta->sides[1] ? parspan_metric_figure(delta->metric, delta->values[1]).text : "gone",
      figure_added(delta->metric, parspan_delta_added(delta)).text,
      figure_inflation(parspan_delta_inflation(delta)).text,
      delta->noise == PARSPAN_NOISE_BEYOND ? '*' : ' ');
}

static void print_totals(ParspanPage *page, const ParspanDiff *diff) {
  static const char *const names[] = {"Work",         "Span",    "Tasks",       "Overhead",
                                      "Lock waiting", "Elapsed", "Under a lock"};
  for (int side = 0; side < 2; side++) {
    const ParspanMeasure *measure = diff->sides[side];
    g_autofree char *profile = parspan_text_fit(measure->profile, PARSPAN_COLUMNS / 3);
    g_autofree char *lead = g_strdup_printf("%s  %s, %u run%s of", side ? "New " : "Base", profile,
                                            measure->runs, parspan_plural(measure->runs));
    if (side == PARSPAN_NEW)
      parspan_report_print_title(page, lead, measure->report);
    else
      parspan_page_title(page, lead, measure->report->part->command);
  }
  parspan_page_print(page, "\n                    base       new      added  ratio%s\n",
                     diff->totals[0].noise ? "   (* marks a change beyond the noise)" : "");
  for (int i = 0; i < PARSPAN_N_SHOWN_METRICS; i++) {
    parspan_page_print(page, "  %-12s ", names[i]);
    print_values(page, &diff->totals[i]);
    parspan_page_print(page, "\n");
  }
}

static void print_findings(ParspanPage *page, const ParspanDiff *diff) {
  guint shown = page->all_rows ? diff->findings->len : MIN(diff->findings->len, SHOWN_FINDINGS);
  if (shown > 1)
    parspan_page_heading(page, "Also slower");
  for (guint i = 1; i < shown; i++) {
    g_autofree char *text = parspan_finding_describe(diff->findings->pdata[i]);
    parspan_text_wrap(page->out, "  - ", text);
  }
  parspan_page_more(page, diff->findings->len - shown);
}

static void print_scaling(ParspanPage *page, const GArray *rows) {
  const ParspanScalingRow *base = &g_array_index(rows, ParspanScalingRow, 0);
  parspan_page_heading(page, "Speed-up over the base, and what the rest was lost to");
  parspan_page_print(page, "  threads cores   elapsed      work speed-up  ideal  inflation   "
                           "idleness   overhead      locks\n");
  for (const ParspanScalingRow *row = base; row < base + rows->len; row++) {
    parspan_page_print(page, "  %7u %5u %9s %9s %s%8.2f%s %6.2f", row->threads, row->cores,
                       PARSPAN_TIME(parspan_whole(row->elapsed_ns)),
                       PARSPAN_TIME(parspan_whole(row->parts_ns[PARSPAN_LOSS_INFLATION])),
                       page->bold, row->speedup, page->plain, row->ideal);
    for (int i = 0; row > base && i < PARSPAN_N_LOSSES; i++)
      parspan_page_print(page, " %10.2f", fabs(row->losses[i]) < 0.005 ? 0 : row->losses[i]);
    parspan_page_print(page, "\n");
  }
}

static void print_counts(ParspanPage *page, const ParspanDiff *diff, const ParspanDelta *delta) {
  for (guint i = 0; i < diff->events->len; i++) {
    const ParspanSharedEvent *event = &g_array_index(diff->events, ParspanSharedEvent, i);
    double base = parspan_diff_count(diff, delta, event, PARSPAN_BASE);
    double new = parspan_diff_count(diff, delta, event, PARSPAN_NEW);
    parspan_page_print(page, "  %15s %15s %6s  ", parspan_figure_count(parspan_whole(base)).text,
                       parspan_figure_count(parspan_whole(new)).text,
                       figure_inflation(parspan_inflation(base, new)).text);
    parspan_page_finish_line(page, event->name);
  }
}

static char *name_of(const ParspanDelta *delta) {
  const ParspanSubject *subject = parspan_delta_subject(delta);
  return delta->table > PARSPAN_TABLE_LOCKS ? g_strdup(subject->site.name.function)
                                            : parspan_row_describe(&subject->row);
}

static void print_events(ParspanPage *page, const ParspanDiff *diff) {
  const GArray *sites = diff->tables[PARSPAN_TABLE_SITES];
  if (!diff->events->len)
    return;
  parspan_page_heading(page, "Events, base and new");
  print_counts(page, diff, &diff->totals[PARSPAN_METRIC_WORK]);
  for (guint i = 0; i < sites->len; i++) {
    const ParspanDelta *delta = &g_array_index(sites, ParspanDelta, i);
    if (!page->all_rows && (!delta->cause || i >= SHOWN_FINDINGS))
      continue;
    g_autofree char *name = name_of(delta);
    parspan_page_print(page, "  In ");
    parspan_page_finish_line(page, name);
    print_counts(page, diff, delta);
  }
}

static bool is_shown(const ParspanDiff *diff, const ParspanDelta *delta) {
  bool came_or_went = delta->table == PARSPAN_TABLE_SITES && (!delta->sides[0] || !delta->sides[1]);
  return came_or_went || fabs(parspan_delta_added(delta)) >=
                             SHOWN_SHARE * diff->totals[PARSPAN_METRIC_WORK].values[PARSPAN_BASE];
}

static void print_delta(ParspanPage *page, const ParspanDelta *delta) {
  ParspanMetric other =
      delta->table == PARSPAN_TABLE_LOCKS ? PARSPAN_METRIC_WORK : PARSPAN_METRIC_SPAN;
  g_autofree char *name = name_of(delta);
  parspan_page_print(page, "  ");
  print_values(page, delta);
  parspan_page_print(page, " %10s  ",
                     figure_added(other, parspan_subject_value(delta->sides[1], other) -
                                             parspan_subject_value(delta->sides[0], other))
                         .text);
  parspan_page_finish_line(page, name);
}

/* The rows that grew most, and those that shrank most. */
static void print_table(ParspanPage *page, const ParspanDiff *diff, ParspanTable table) {
  static const char *const titles[] = {"Own work by site", "Waiting by lock", "Work by region",
                                       "Own work by function"};
  g_autoptr(GPtrArray) rows = g_ptr_array_new();
  for (guint i = 0; i < diff->tables[table]->len; i++)
    if (page->all_rows || is_shown(diff, &g_array_index(diff->tables[table], ParspanDelta, i)))
      g_ptr_array_add(rows, &g_array_index(diff->tables[table], ParspanDelta, i));
  if (!rows->len)
    return;
  if (!page->all_rows && rows->len > SHOWN_ROWS)
    g_ptr_array_remove_range(rows, SHOWN_ROWS - 2, rows->len - SHOWN_ROWS);
  parspan_page_heading(page, titles[table]);
  parspan_page_print(page, "       base       new      added  ratio  %10s\n",
                     table == PARSPAN_TABLE_LOCKS ? "held" : "critical");
  for (guint i = 0; i < rows->len; i++)
    print_delta(page, rows->pdata[i]);
  parspan_page_more(page, diff->tables[table]->len - rows->len);
}

/* Likewise. */
static void print_ranks(ParspanPage *page, const GArray *ranks) {
  guint hidden = page->all_rows ? 0 : ranks->len - MIN(ranks->len, SHOWN_ROWS);
  if (!ranks->len)
    return;
  parspan_page_heading(page, "Work by rank");
  parspan_page_print(page, "       base       new      added  ratio      in MPI\n");
  for (guint i = 0; i < ranks->len; i += 1 + (i == SHOWN_ROWS - 3 ? hidden : 0)) {
    const ParspanRankDelta *rank = &g_array_index(ranks, ParspanRankDelta, i);
    ParspanDelta wait = parspan_rank_delta(rank, PARSPAN_METRIC_MPI_WAIT);
    parspan_page_print(page, "  ");
    print_values(page, &rank->work);
    parspan_page_print(page, " %10s  rank %u\n",
                       figure_added(wait.metric, parspan_delta_added(&wait)).text, rank->rank);
  }
  parspan_page_more(page, hidden);
}

char *parspan_diff_to_text(const ParspanDiff *diff, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  print_totals(&page, diff);
  parspan_page_paragraph(&page, diff->verdict);
  if (diff->command)
    parspan_page_command(&page, diff->command);
  print_findings(&page, diff);
  print_ranks(&page, diff->ranks);
  print_scaling(&page, diff->scaling);
  for (ParspanTable table = 0; table < PARSPAN_N_TABLES; table++)
    print_table(&page, diff, table);
  print_events(&page, diff);
  parspan_page_warnings(&page, diff->warnings);
  return parspan_page_end(&page);
}
