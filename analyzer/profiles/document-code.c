/* A report's regions, functions and lines. */
#include "profiles/document.h"

#define SHOWN_REGIONS 10U
#define SHOWN_CRITICAL 5U
#define SHOWN_HOTTEST 3U
#define SHOWN_SHARE 0.01
#define MOST_CALLERS 10U

static void put_regions(ParspanItem *list, const ParspanReport *report) {
  for (guint i = 0; i < report->regions->len; i++) {
    const ParspanRegionRow *row = &g_array_index(report->regions, ParspanRegionRow, i);
    ParspanItem *object = parspan_put_object(list, NULL, .record = "region");
    parspan_put_place(object, "name", row->name, .column = "place", .heading = "name");
    parspan_put_time(object, "critical_ns", row->critical_ns, .heading = "critical",
                     .whole = (double)report->span_ns, .is_hot = true);
    parspan_put_time(object, "work_ns", row->work_ns, .heading = "work",
                     .bar = parspan_ratio(row->work_ns, report->work_ns));
    parspan_put_count(object, "count", row->count, .heading = "count");
  }
}

/* The most critical rows, and the hottest, which an ordinary profiler would put first. */
static bool is_shown(const ParspanReport *report, const GArray *rows, guint index) {
  const ParspanCodeRow *row = &g_array_index(rows, ParspanCodeRow, index);
  if (index < SHOWN_CRITICAL && parspan_ratio(row->critical_ns, report->span_ns) >= SHOWN_SHARE)
    return true;
  if (parspan_ratio(row->work_ns, report->work_ns) < SHOWN_SHARE)
    return false;
  guint hotter = 0;
  for (guint i = 0; i < rows->len; i++)
    hotter += g_array_index(rows, ParspanCodeRow, i).work_ns > row->work_ns;
  return hotter < SHOWN_HOTTEST;
}

static void put_times(ParspanItem *object, const ParspanReport *report, const ParspanCodeRow *row) {
  parspan_put_time(object, "critical_ns", row->critical_ns, .heading = "critical",
                   .whole = (double)report->span_ns, .is_hot = true);
  parspan_put_time(object, "critical_error_ns", row->critical_error_ns, .heading = "+/-",
                   .shown = row->critical_error_ns ? NULL : "");
  parspan_put_time(object, "work_ns", row->work_ns, .heading = "work",
                   .whole = (double)report->work_ns);
  parspan_put_time(object, "work_error_ns", row->work_error_ns, .heading = "+/-",
                   .shown = row->work_error_ns ? NULL : "");
  parspan_put_count(object, "samples", row->samples, .column = "count");
}

static void put_line_keys(ParspanItem *object, const ParspanSpot *spot) {
  parspan_put_text(object, "function", spot->function);
  parspan_put_text(object, "file", spot->file);
  parspan_put_count(object, "line", parspan_unless_zero(spot->line));
}

static void put_callers(ParspanItem *list, const GArray *callers) {
  for (guint i = 0; callers && i < MIN(callers->len, MOST_CALLERS); i++) {
    const ParspanCodeRow *caller = &g_array_index(callers, ParspanCodeRow, i);
    ParspanItem *object = parspan_put_object(list, NULL);
    put_line_keys(object, caller->spot);
    parspan_put_time(object, "work_ns", caller->work_ns);
    parspan_put_time(object, "critical_ns", caller->critical_ns);
  }
}

static char *describe_main_caller(const ParspanCodeRow *row) {
  if (!row->callers)
    return NULL;
  const ParspanSpot *caller = g_array_index(row->callers, ParspanCodeRow, 0).spot;
  g_autofree char *where = parspan_spot_where(caller);
  return caller->line ? g_strjoin(" ", "from", where, caller->function, NULL)
                      : g_strconcat("from ", caller->function, NULL);
}

static void put_function(ParspanItem *object, const ParspanCodeRow *row) {
  parspan_put_place(object, "name", row->spot->function, .column = "function",
                    .heading = "function",
                    .remark = parspan_keep(object, describe_main_caller(row)));
  parspan_put_text(object, "file", row->spot->file);
  parspan_put_text(object, "module", row->spot->module);
  parspan_put_time(object, "total_work_ns", row->total_work_ns);
  parspan_put_time(object, "total_critical_ns", row->total_critical_ns);
  put_callers(parspan_put_list(object, "callers"), row->callers);
}

static void put_functions(ParspanItem *list, const ParspanReport *report) {
  bool shows_any = false;
  for (guint i = 0; i < report->functions->len; i++) {
    const ParspanCodeRow *row = &g_array_index(report->functions, ParspanCodeRow, i);
    ParspanItem *object = parspan_put_object(list, NULL, .record = "function",
                                             .is_minor = !is_shown(report, report->functions, i));
    object->not_in = row->work_ns ? 0 : PARSPAN_IN_PAGE; /* it only calls others */
    put_function(object, row);
    put_times(object, report, row);
    shows_any |= !object->is_minor;
  }
  if (shows_any && parspan_ratio(report->unsampled.critical_ns, report->span_ns) >= SHOWN_SHARE) {
    ParspanItem *object = parspan_put_object(list, NULL, .not_in = PARSPAN_IN_JSON);
    parspan_put_place(object, NULL, "(no samples)", .heading = "function");
    put_times(object, report, &report->unsampled);
  }
}

static void put_lines(ParspanItem *list, const ParspanReport *report) {
  for (guint i = 0; i < report->lines->len; i++) {
    const ParspanCodeRow *row = &g_array_index(report->lines, ParspanCodeRow, i);
    ParspanItem *object = parspan_put_object(list, NULL, .record = "line",
                                             .is_minor = !is_shown(report, report->lines, i));
    g_autofree char *where = parspan_spot_where(row->spot);
    put_line_keys(object, row->spot);
    parspan_put_place(object, NULL, row->spot->line ? where : row->spot->function,
                      .heading = "line", .remark = row->spot->line ? row->spot->function : NULL);
    put_times(object, report, row);
  }
}

void parspan_report_put_code(ParspanItem *item, const ParspanReport *report, bool all_rows) {
  const ParspanSamples *samples = report->part->samples;
  put_regions(parspan_put_list(item, "regions", .heading = "Regions", .most = SHOWN_REGIONS),
              report);
  parspan_put_text(item, "sampler", !samples ? NULL : samples->by_timer ? "timer" : "perf");
  parspan_put_count(item, "samples", parspan_graph_count_samples(report->run->graph));
  parspan_put_time(item, "unsampled_work_ns", report->unsampled.work_ns);
  parspan_put_time(item, "unsampled_critical_ns", report->unsampled.critical_ns);
  item = parspan_put_object(item, NULL, .not_in = all_rows ? 0 : PARSPAN_IN_TEXT);
  put_functions(
      parspan_put_list(item, "functions", .heading = "Functions",
                       .remark = "Each function's own time, without the functions that it calls."),
      report);
  put_lines(parspan_put_list(item, "lines", .heading = "Lines"), report);
}
