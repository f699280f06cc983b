#include "report/report.h"

#include "format/names.h"
#include "render/render.h"

#include <string.h>

#define RATIO(part, whole) parspan_figure_ratio(parspan_ratio(part, whole)).text
#define LEAST_ROOM 7U
#define SHOWN_SITES 10U
#define SHOWN_OTHERS 5U
/* A row with less than this share of both the span and the work is left for --all. */
#define SHOWN_SHARE 0.001

typedef struct {
  GString *out;
  const ParspanReport *report;
  const char *bold;
  const char *plain;
  bool all_rows;
} Page;

static void heading(Page *page, const char *text) {
  g_string_append_printf(page->out, "\n%s%s%s\n", page->bold, text, page->plain);
}

static size_t room_on_line(const Page *page) {
  const char *line = strrchr(page->out->str, '\n');
  size_t used = strlen(line ? line + 1 : page->out->str);
  return PARSPAN_COLUMNS - MIN(used, PARSPAN_COLUMNS - LEAST_ROOM);
}

/* Ends the line with as much of `text` as fits. */
static void finish_line(Page *page, const char *text) {
  g_autofree char *fitted = parspan_text_fit(text, room_on_line(page));
  g_string_append_printf(page->out, "%s\n", fitted);
}

static void figure(Page *page, const char *name, const char *value, const char *meaning) {
  g_string_append_printf(page->out, "  %-12s %s%9s%s   %s\n", name, page->bold, value, page->plain,
                         meaning);
}

static void print_headline(Page *page) {
  static const char *const meanings[] = {
      [PARSPAN_BASIS_EXACT] = "work / span",
      [PARSPAN_BASIS_ESTIMATED] = "work / span, where the span is an estimate",
      [PARSPAN_BASIS_AS_SCHEDULED] = "work / span, as scheduled: it follows the number of threads",
      [PARSPAN_BASIS_LOWER_BOUND] = "work / span, at most: the span is a lower bound",
  };
  const ParspanReport *report = page->report;
  g_autofree char *command = parspan_text_command(report->part->command);
  g_string_append(page->out, "Profile of ");
  finish_line(page, command);
  g_string_append_c(page->out, '\n');
  figure(page, "Work", PARSPAN_TIME(report->work_ns), "the program's own code, over all threads");
  figure(page, "Span", PARSPAN_TIME(report->span_ns), "its longest chain that must run in order");
  figure(page, "Parallelism", RATIO(report->work_ns, report->span_ns), meanings[report->basis]);
  g_string_append_c(page->out, '\n');
  parspan_text_wrap(page->out, "", report->verdict);
  if (report->next_command) {
    g_string_append(page->out, "  ");
    finish_line(page, report->next_command);
  }
}

/* The place comes first: the function gets only what room is left. */
static void finish_row(Page *page, const ParspanRow *row) {
  const ParspanSite *site = row->before ? row->before : row->site;
  g_autofree char *where = parspan_site_where(site);
  g_autofree char *place = site->kind == PARSPAN_SITE_SERIAL
                               ? g_strdup("at the end")
                               : g_strconcat(row->before ? "before " : "", where, NULL);
  size_t room = room_on_line(page);
  size_t used = strlen(place) + 1;
  g_autofree char *function = site->name.function && !row->before && used + LEAST_ROOM <= room
                                  ? parspan_text_fit(site->name.function, room - used)
                                  : NULL;
  g_autofree char *text = g_strjoin(" ", place, function, NULL);
  finish_line(page, text);
}

static void print_more(Page *page, guint hidden) {
  if (hidden)
    g_string_append_printf(page->out, "  and %u more: --all shows them\n", hidden);
}

static void print_sites(Page *page) {
  static const char marks[] = " ~+?";
  static const char *const legends[] = {NULL, "~ estimated", "+ as scheduled",
                                        "? span is a lower bound"};
  const ParspanReport *report = page->report;
  heading(page, "Critical path");
  g_string_append(page->out, "  share critical     work parallelism      count kind     site\n");
  guint shown = 0;
  unsigned bases = 0;
  for (guint i = 0; i < report->rows->len && (page->all_rows || shown < SHOWN_SITES); i++) {
    const ParspanRow *row = report->rows->pdata[i];
    double share = parspan_ratio(row->cost.critical_ns, report->span_ns);
    if (!page->all_rows &&
        MAX(share, parspan_ratio(row->cost.own_work_ns, report->work_ns)) < SHOWN_SHARE)
      continue;
    shown++;
    bases |= 1U << row->basis;
    g_string_append_printf(
        page->out, "  %5s %8s %8s %11s%c%10s %-8s ", parspan_figure_percent(share).text,
        PARSPAN_TIME(row->cost.critical_ns), PARSPAN_TIME(row->cost.work_ns),
        RATIO(row->cost.work_ns, row->cost.span_ns), marks[row->basis],
        parspan_figure_count(row->cost.instances).text, parspan_site_kind_name(row->site->kind));
    finish_row(page, row);
  }
  print_more(page, report->rows->len - shown);
  for (unsigned basis = 1; basis < G_N_ELEMENTS(legends); basis++)
    if (bases & 1U << basis)
      g_string_append_printf(page->out, "  %s", legends[basis]);
  if (bases > 1)
    g_string_append_c(page->out, '\n');
}

static void print_locks(Page *page) {
  const ParspanReport *report = page->report;
  uint64_t top_ns = report->totals.top_lock_held_ns;
  if (!report->locks->len || (!page->all_rows && parspan_ratio(top_ns + report->totals.lock_wait_ns,
                                                               report->work_ns) < SHOWN_SHARE))
    return;
  heading(page, "Locks");
  g_string_append(page->out, "       held   waiting       count  kind      site\n");
  guint shown = page->all_rows ? report->locks->len : MIN(report->locks->len, SHOWN_OTHERS);
  for (guint i = 0; i < shown; i++) {
    const ParspanRow *row = report->locks->pdata[i];
    g_string_append_printf(page->out, "  %9s %9s %11s  %-9s ", PARSPAN_TIME(row->facts.held_ns),
                           PARSPAN_TIME(row->facts.wait_ns),
                           parspan_figure_count(row->facts.waits).text,
                           parspan_site_kind_name(row->site->kind));
    finish_row(page, row);
  }
  print_more(page, report->locks->len - shown);
  if (top_ns)
    g_string_append_printf(
        page->out, "  The most-held lock, at %s, bounds the speed-up at %s.\n",
        PARSPAN_TIME(top_ns),
        parspan_figure_ratio(MAX(1, parspan_ratio(report->work_ns, top_ns))).text);
}

static void print_processes(Page *page) {
  const GArray *processes = page->report->processes;
  if (!processes || processes->len < 2)
    return;
  heading(page, "Processes");
  g_string_append(page->out, "      pid      work      span  parallelism   elapsed  command\n");
  guint shown = page->all_rows ? processes->len : MIN(processes->len, SHOWN_OTHERS);
  for (guint i = 0; i < shown; i++) {
    const ParspanProcessRow *row = &g_array_index(processes, ParspanProcessRow, i);
    g_string_append_printf(page->out, "  %7" G_GUINT64_FORMAT " %9s %9s %12s %9s  ", row->pid,
                           PARSPAN_TIME(row->work_ns), PARSPAN_TIME(row->span_ns),
                           RATIO(row->work_ns, row->span_ns), PARSPAN_TIME(row->elapsed_ns));
    g_autofree char *command = parspan_text_command(row->command);
    finish_line(page, command);
  }
  print_more(page, processes->len - shown);
}

static char *describe_losses(const ParspanTotals *totals) {
  const struct {
    uint64_t ns;
    const char *name;
  } losses[] = {{totals->idle_ns, "idle"},
                {totals->lock_wait_ns, "waiting for locks"},
                {totals->blocked_ns, "blocked"},
                {totals->preempted_ns, "waiting for a CPU"},
                {totals->paused_ns, "paused in the recorder"}};
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s runtime overhead", PARSPAN_TIME(totals->overhead_ns));
  for (size_t i = 0; i < G_N_ELEMENTS(losses); i++)
    if (losses[i].ns)
      g_string_append_printf(text, ", %s %s", PARSPAN_TIME(losses[i].ns), losses[i].name);
  return g_string_free(text, FALSE);
}

static void print_run(Page *page) {
  const ParspanReport *report = page->report;
  const ParspanTotals *totals = &report->totals;
  const ParspanRecordedNotice *fallback =
      parspan_part_find_notice(report->part, PARSPAN_NOTICE_NO_COUNTER);
  g_autofree char *elapsed = g_strdup_printf(
      "%s on %u thread%s and %g CPU%s: a speed-up of %s (work / elapsed)",
      PARSPAN_TIME(report->elapsed_ns), totals->threads, parspan_plural(totals->threads),
      report->granted_cpus, report->granted_cpus == 1 ? "" : "s",
      RATIO(report->work_ns, report->elapsed_ns));
  g_autofree char *losses = describe_losses(totals);
  g_autofree char *clock =
      g_strconcat(parspan_clock_name(report->part->clock), fallback ? ", since " : NULL,
                  fallback ? fallback->text : NULL, NULL);
  heading(page, "This run");
  parspan_text_wrap(page->out, "  Elapsed    ", elapsed);
  if (totals->threads > 1)
    parspan_text_wrap(
        page->out, "             ",
        "Contention adds to the work, and so flatters this: compare with --threads 1.");
  parspan_text_wrap(page->out, "  Not work   ", losses);
  if (totals->tasks)
    parspan_text_wrap(page->out, "  Tasks      ", parspan_figure_count(totals->tasks).text);
  parspan_text_wrap(page->out, "  Clock      ", clock);
  for (guint i = 0; i < report->runtimes->len; i++) {
    const ParspanRuntimeRow *runtime = &g_array_index(report->runtimes, ParspanRuntimeRow, i);
    g_autofree char *text =
        g_strconcat(runtime->path, runtime->observed ? "" : " (not observed)", NULL);
    parspan_text_wrap(page->out, "  Runtime    ", text);
  }
}

char *parspan_report_to_text(const ParspanReport *report, bool color, bool all_rows) {
  Page page = {g_string_new(NULL), report, color ? "\033[1m" : "", color ? "\033[0m" : "",
               all_rows};
  print_headline(&page);
  print_sites(&page);
  print_locks(&page);
  print_run(&page);
  print_processes(&page);
  if (report->warnings->len)
    heading(&page, "Warnings");
  for (guint i = 0; i < report->warnings->len; i++)
    parspan_text_wrap(page.out, "  - ", report->warnings->pdata[i]);
  return g_string_free(page.out, FALSE);
}
