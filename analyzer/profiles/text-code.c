/* The text report's tables of regions, functions and lines. */
#include "profiles/text.h"

#define SHOWN_REGIONS 10U
#define SHOWN_CRITICAL 5U
#define SHOWN_HOTTEST 3U
#define SHOWN_SHARE 0.01

static void print_regions(ParspanPage *page, const ParspanReport *report) {
  if (!report->regions->len)
    return;
  parspan_page_heading(page, "Regions");
  parspan_page_print(page, "  share critical     work      count name\n");
  guint shown = page->all_rows ? report->regions->len : MIN(report->regions->len, SHOWN_REGIONS);
  for (guint i = 0; i < shown; i++) {
    const ParspanRegionRow *row = &g_array_index(report->regions, ParspanRegionRow, i);
    parspan_page_print(page, "  %5s %8s %8s %10s ",
                       PARSPAN_PERCENT(row->critical_ns, report->span_ns),
                       PARSPAN_TIME(row->critical_ns), PARSPAN_TIME(row->work_ns),
                       parspan_figure_count(row->count).text);
    parspan_page_finish_line(page, row->name);
  }
  parspan_page_more(page, report->regions->len - shown);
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

static void print_figures(ParspanPage *page, const ParspanReport *report,
                          const ParspanCodeRow *row) {
  parspan_page_print(page, "  %5s %8s %8s  %5s %8s %8s  ",
                     PARSPAN_PERCENT(row->critical_ns, report->span_ns),
                     PARSPAN_TIME(row->critical_ns),
                     row->critical_error_ns ? PARSPAN_TIME(row->critical_error_ns) : "",
                     PARSPAN_PERCENT(row->work_ns, report->work_ns), PARSPAN_TIME(row->work_ns),
                     row->work_error_ns ? PARSPAN_TIME(row->work_error_ns) : "");
}

static void print_code_row(ParspanPage *page, const ParspanReport *report,
                           const ParspanCodeRow *row) {
  const ParspanSpot *caller =
      row->callers ? g_array_index(row->callers, ParspanCodeRow, 0).spot : NULL;
  g_autofree char *where = parspan_spot_where(caller ? caller : row->spot);
  g_autofree char *from =
      caller ? g_strdup_printf("from %s %s", caller->line ? where : caller->function,
                               caller->line ? caller->function : "")
             : NULL;
  print_figures(page, report, row);
  if (row->spot->line)
    parspan_page_finish_place(page, where, row->spot->function);
  else
    parspan_page_finish_place(page, row->spot->function, from ? g_strchomp(from) : NULL);
}

static void print_code(ParspanPage *page, const ParspanReport *report, const GArray *rows,
                       const char *title, const char *column) {
  guint shown = 0;
  for (guint i = 0; i < rows->len; i++) {
    if (!page->all_rows && !is_shown(report, rows, i))
      continue;
    if (shown++ == 0) {
      parspan_page_heading(page, title);
      parspan_page_print(page, "  share critical      +/-  share     work      +/-  %s\n", column);
    }
    print_code_row(page, report, &g_array_index(rows, ParspanCodeRow, i));
  }
  if (shown && rows == report->functions &&
      parspan_ratio(report->unsampled.critical_ns, report->span_ns) >= SHOWN_SHARE) {
    print_figures(page, report, &report->unsampled);
    parspan_page_print(page, "(no samples)\n");
  }
  parspan_page_more(page, shown ? rows->len - shown : 0);
}

void parspan_report_print_code(ParspanPage *page, const ParspanReport *report) {
  print_regions(page, report);
  print_code(page, report, report->functions, "Functions", "function");
  print_code(page, report, report->lines, "Lines", "line");
}
