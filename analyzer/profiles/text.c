#include "profiles/text.h"

#include "format/names.h"
#include "profiles/job.h"

#define SHOWN_SITES 10U
#define SHOWN_OTHERS 5U
/* A row with less than this share of both the span and the work is left for --all. */
#define SHOWN_SHARE 0.001

static void print_title(ParspanPage *page, const char *lead, const ParspanReport *report,
                        bool names_rank) {
  const ParspanPhase *phase = &report->run->phase;
  parspan_page_title(page, lead, report->part->command);
  if (names_rank && report->part->job.size > 1)
    parspan_page_print(page, "Rank %u of %u\n", report->part->job.rank, report->part->job.size);
  if (phase->region) {
    parspan_page_print(page, "Only the region ");
    parspan_page_finish_line(page, g_array_index(report->part->regions, char *, phase->region));
  }
  if (phase->since_ns || phase->until_ns)
    parspan_page_print(page, "Only from %s to %s\n",
                       phase->since_ns ? PARSPAN_TIME(phase->since_ns) : "the start",
                       phase->until_ns ? PARSPAN_TIME(phase->until_ns) : "the end");
}

void parspan_report_print_title(ParspanPage *page, const char *lead, const ParspanReport *report) {
  print_title(page, lead, report, true);
}

void parspan_report_print_job_title(ParspanPage *page, const char *lead,
                                    const ParspanReport *report) {
  print_title(page, lead, report, false);
}

static void figure(ParspanPage *page, const char *name, const char *value, const char *meaning) {
  parspan_page_print(page, "  %-12s %s%9s%s   %s\n", name, page->bold, value, page->plain, meaning);
}

static void print_forecast(ParspanPage *page, const ParspanForecast *forecast) {
  g_autofree char *meaning = g_strdup_printf("forecast for %u core%s, from %s to %s",
                                             forecast->cores, parspan_plural(forecast->cores),
                                             parspan_figure_ratio(forecast->least_speedup).text,
                                             parspan_figure_ratio(forecast->most_speedup).text);
  figure(page, "Speed-up", parspan_figure_ratio(forecast->speedup).text, meaning);
}

static void print_headline(ParspanPage *page, const ParspanReport *report) {
  static const char *const meanings[] = {
      [PARSPAN_BASIS_EXACT] = "work / span",
      [PARSPAN_BASIS_ESTIMATED] = "work / span, where the span is an estimate",
      [PARSPAN_BASIS_AS_SCHEDULED] = "work / span, as scheduled: it follows the number of threads",
      [PARSPAN_BASIS_LOWER_BOUND] = "work / span, at most: the span is a lower bound",
  };
  parspan_report_print_title(page, "Profile of", report);
  g_string_append_c(page->out, '\n');
  figure(page, "Work", PARSPAN_TIME(report->work_ns), "the program's own code, over all threads");
  figure(page, "Span", PARSPAN_TIME(report->span_ns), "its longest chain that must run in order");
  figure(page, "Parallelism", PARSPAN_RATIO(report->work_ns, report->span_ns),
         meanings[report->basis]);
  if (report->forecast.cores)
    print_forecast(page, &report->forecast);
  g_string_append_c(page->out, '\n');
  parspan_text_wrap(page->out, "", report->verdict);
  if (report->next_command) {
    g_string_append(page->out, "  ");
    parspan_page_finish_line(page, report->next_command);
  }
}

/* The place comes first: the function gets only what room is left. */
static void finish_row(ParspanPage *page, const ParspanRow *row) {
  const ParspanSite *site = row->before ? row->before : row->site;
  g_autofree char *where = parspan_site_where(site);
  g_autofree char *place = site->kind == PARSPAN_SITE_SERIAL
                               ? g_strdup("at the end")
                               : g_strconcat(row->before ? "before " : "", where, NULL);
  parspan_page_finish_place(page, place, row->before ? NULL : site->name.function);
}

static void print_sites(ParspanPage *page, const ParspanReport *report) {
  static const char marks[] = " ~+?";
  static const char *const legends[] = {NULL, "~ estimated", "+ as scheduled",
                                        "? span is a lower bound"};
  parspan_page_heading(page, "Critical path");
  g_string_append(page->out, "  share critical     work parallelism      count kind     site\n");
  guint shown = 0;
  unsigned bases = 0;
  for (guint i = 0; i < report->outcome->rows->len && (page->all_rows || shown < SHOWN_SITES);
       i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    double share = parspan_ratio(row->cost.critical_ns, report->span_ns);
    if (!page->all_rows &&
        MAX(share, parspan_ratio(row->cost.own_work_ns, report->work_ns)) < SHOWN_SHARE)
      continue;
    shown++;
    bases |= 1U << row->basis;
    parspan_page_print(page, "  %5s %8s %8s %11s%c%10s %-8s ", parspan_figure_percent(share).text,
                       PARSPAN_TIME(row->cost.critical_ns), PARSPAN_TIME(row->cost.work_ns),
                       PARSPAN_RATIO(row->cost.work_ns, row->cost.span_ns), marks[row->basis],
                       parspan_figure_count(row->cost.instances).text,
                       parspan_site_kind_name(row->site->kind));
    finish_row(page, row);
  }
  parspan_page_more(page, report->outcome->rows->len - shown);
  for (unsigned basis = 1; basis < G_N_ELEMENTS(legends); basis++)
    if (bases & 1U << basis)
      parspan_page_print(page, "  %s", legends[basis]);
  if (bases > 1)
    g_string_append_c(page->out, '\n');
}

static void print_locks(ParspanPage *page, const ParspanReport *report) {
  uint64_t top_ns = report->totals.top_lock_held_ns;
  if (!report->outcome->locks->len)
    return;
  uint64_t first_ns = ((const ParspanRow *)report->outcome->locks->pdata[0])->facts.held_ns;
  if (!page->all_rows && parspan_ratio(MAX(top_ns, first_ns) + report->totals.lock_wait_ns,
                                       report->work_ns) < SHOWN_SHARE)
    return;
  parspan_page_heading(page, "Locks");
  g_string_append(page->out, "       held   waiting       count  kind      site\n");
  guint shown =
      page->all_rows ? report->outcome->locks->len : MIN(report->outcome->locks->len, SHOWN_OTHERS);
  for (guint i = 0; i < shown; i++) {
    const ParspanRow *row = report->outcome->locks->pdata[i];
    parspan_page_print(page, "  %9s %9s %11s  %-9s ", PARSPAN_TIME(row->facts.held_ns),
                       PARSPAN_TIME(row->facts.wait_ns),
                       row->hidden ? "sampled" : parspan_figure_count(row->facts.waits).text,
                       parspan_row_kind_name(row));
    finish_row(page, row);
  }
  parspan_page_more(page, report->outcome->locks->len - shown);
  if (top_ns)
    parspan_page_print(
        page, "  The most-held lock takes %s. Locks and serial code bound the speed-up at %s.\n",
        PARSPAN_TIME(top_ns),
        parspan_figure_ratio(parspan_outcome_lock_bound(report->outcome)).text);
}

static void print_processes(ParspanPage *page, const ParspanReport *report) {
  const GArray *processes = report->processes;
  if (!processes || processes->len < 2 ||
      (report->job && report->job->ranks->len == processes->len))
    return;
  parspan_page_heading(page, "Processes");
  g_string_append(page->out, "      pid      work      span  parallelism   elapsed  command\n");
  guint shown = page->all_rows ? processes->len : MIN(processes->len, SHOWN_OTHERS);
  for (guint i = 0; i < shown; i++) {
    const ParspanProcessRow *row = &g_array_index(processes, ParspanProcessRow, i);
    parspan_page_print(page, "  %7" G_GUINT64_FORMAT " %9s %9s %12s %9s  ", row->pid,
                       PARSPAN_TIME(row->work_ns), PARSPAN_TIME(row->span_ns),
                       PARSPAN_RATIO(row->work_ns, row->span_ns), PARSPAN_TIME(row->elapsed_ns));
    g_autofree char *command = parspan_text_command(row->command);
    parspan_page_finish_line(page, command);
  }
  parspan_page_more(page, processes->len - shown);
}

static char *describe_losses(const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  const struct {
    uint64_t ns;
    const char *name;
  } losses[] = {{totals->idle_ns, "idle"},
                {totals->lock_wait_ns, "waiting for locks"},
                {report->mpi_wait_ns, "waiting in MPI"},
                {totals->blocked_ns, "blocked"},
                {totals->preempted_ns, "waiting for a CPU"},
                {totals->paused_ns, "in the recorder"}};
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s runtime overhead", PARSPAN_TIME(totals->overhead_ns));
  for (size_t i = 0; i < G_N_ELEMENTS(losses); i++)
    if (losses[i].ns)
      g_string_append_printf(text, ", %s %s", PARSPAN_TIME(losses[i].ns), losses[i].name);
  return g_string_free(text, FALSE);
}

static void print_spread(ParspanPage *page, const ParspanSpread *spread) {
  g_autofree char *text = g_strdup_printf(
      "The middle one of %u, less %s of interrupts. As recorded, their work was %s to %s, their "
      "span %s to %s, and their elapsed time %s to %s.",
      spread->runs, PARSPAN_TIME(spread->interrupts_ns), PARSPAN_TIME(spread->work.least_ns),
      PARSPAN_TIME(spread->work.most_ns), PARSPAN_TIME(spread->span.least_ns),
      PARSPAN_TIME(spread->span.most_ns), PARSPAN_TIME(spread->elapsed.least_ns),
      PARSPAN_TIME(spread->elapsed.most_ns));
  if (spread->runs > 1)
    parspan_text_wrap(page->out, "  Run        ", text);
}

static void print_run(ParspanPage *page, const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  const ParspanRecordedNotice *fallback =
      parspan_part_find_notice(report->part, PARSPAN_NOTICE_NO_COUNTER);
  g_autofree char *elapsed = g_strdup_printf(
      "%s on %u thread%s and %g CPU%s: a speed-up of %s (work / elapsed)",
      PARSPAN_TIME(report->elapsed_ns), totals->threads, parspan_plural(totals->threads),
      parspan_run_cpus(report->run), parspan_run_cpus(report->run) == 1 ? "" : "s",
      PARSPAN_RATIO(report->work_ns, report->elapsed_ns));
  g_autofree char *losses = describe_losses(report);
  g_autofree char *clock =
      g_strconcat(parspan_clock_name(report->part->clock), fallback ? ", since " : NULL,
                  fallback ? fallback->text : NULL, NULL);
  parspan_page_heading(page, "This run");
  print_spread(page, &report->spread);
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
  ParspanPage page = parspan_page_begin(color, all_rows);
  print_headline(&page, report);
  print_sites(&page, report);
  parspan_report_print_code(&page, report);
  print_locks(&page, report);
  print_run(&page, report);
  parspan_report_print_job(&page, report);
  print_processes(&page, report);
  parspan_page_warnings(&page, report->warnings);
  if (report->advice) {
    parspan_page_heading(&page, "Advice");
    parspan_text_wrap(page.out, "  ", report->advice);
    parspan_page_command(&page, report->advice_command);
  }
  return parspan_page_end(&page);
}
