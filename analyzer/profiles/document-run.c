/* What a report says of the run that was recorded, as against the program. */
#include "profiles/document.h"

#include "format/names.h"

static void put_range(ParspanItem *object, const char *key, ParspanRange range) {
  ParspanItem *pair = parspan_put_list(object, key);
  parspan_put_time(pair, NULL, range.least_ns);
  parspan_put_time(pair, NULL, range.most_ns);
}

static void put_spread(ParspanItem *run, const ParspanSpread *spread) {
  parspan_put_count(run, "runs", MAX(spread->runs, 1));
  if (spread->runs < 2) {
    parspan_put_text(run, "spread", NULL);
    return;
  }
  ParspanItem *object = parspan_put_object(run, "spread");
  put_range(object, "work_ns", spread->work);
  put_range(object, "span_ns", spread->span);
  put_range(object, "elapsed_ns", spread->elapsed);
  parspan_put_time(object, "interrupts_ns", spread->interrupts_ns);
  g_autofree char *text = g_strdup_printf(
      "The middle one of %u, less %s of interrupts. As recorded, their work was %s to %s, their "
      "span %s to %s, and their elapsed time %s to %s.",
      spread->runs, PARSPAN_TIME(spread->interrupts_ns), PARSPAN_TIME(spread->work.least_ns),
      PARSPAN_TIME(spread->work.most_ns), PARSPAN_TIME(spread->span.least_ns),
      PARSPAN_TIME(spread->span.most_ns), PARSPAN_TIME(spread->elapsed.least_ns),
      PARSPAN_TIME(spread->elapsed.most_ns));
  parspan_put_text(run, NULL, text, .heading = "Run");
}

static void put_elapsed(ParspanItem *run, const ParspanReport *report) {
  uint32_t threads = report->totals.threads;
  double cpus = parspan_run_cpus(report->run);
  double speedup = parspan_ratio((report->base ? report->base : report)->outcome->one_core_ns,
                                 report->elapsed_ns);
  g_autofree char *text =
      g_strdup_printf("%s on %u thread%s and %g CPU%s: about %s times as fast as one thread%s",
                      PARSPAN_TIME(report->elapsed_ns), threads, parspan_plural(threads), cpus,
                      cpus == 1 ? "" : "s", parspan_figure_ratio(speedup).text,
                      parspan_report_had_busy_machine(report) ? ", on a busy machine" : "");
  parspan_put_text(run, NULL, text, .heading = "Elapsed");
  parspan_put_time(run, "elapsed_ns", report->elapsed_ns);
  parspan_put_ratio(run, "speedup", speedup);
  parspan_put_count(run, "threads", threads);
  parspan_put_count(run, "largest_team", report->totals.largest_team);
}

static void put_losses(ParspanItem *run, const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  uint64_t stalled_ns = 0;
  uint64_t spin_ns = 0;
  for (uint32_t i = 0; i < report->sites->count; i++) {
    stalled_ns += report->outcome->all_rows[i].stalled_ns;
    spin_ns += report->outcome->all_rows[i].spin_ns;
  }
  const struct {
    const char *key;
    uint64_t ns;
    const char *name;
  } losses[] = {
      {.key = "overhead_ns", .ns = totals->overhead_ns, .name = "runtime overhead"},
      {.key = "idle_ns", .ns = totals->idle_ns, .name = "idle"},
      {.key = "lock_wait_ns", .ns = totals->lock_wait_ns, .name = "waiting for locks"},
      {.key = "stalled_ns", .ns = stalled_ns, .name = "waiting for cache lines"},
      {.key = "spin_ns", .ns = spin_ns, .name = "spinning"},
      {.key = "mpi_wait_ns", .ns = report->mpi_wait_ns, .name = "waiting in MPI"},
      {.key = "all_blocked_ns", .ns = totals->blocked_ns, .name = "blocked"},
      {.key = "cpu_wait_ns", .ns = totals->preempted_ns, .name = "waiting for a CPU"},
      {.key = "recorder_ns", .ns = totals->paused_ns, .name = "in the recorder"},
  };
  g_autoptr(GString) text = g_string_new(NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
    parspan_put_time(run, losses[i].key, losses[i].ns);
    if (i == 0 || losses[i].ns)
      g_string_append_printf(text, "%s%s %s", i ? ", " : "", PARSPAN_TIME(losses[i].ns),
                             losses[i].name);
  }
  parspan_put_text(run, NULL, text->str, .heading = "Not work");
}

static void put_clock(ParspanItem *run, const ParspanPart *part) {
  const ParspanRecordedNotice *fallback = parspan_part_find_notice(part, PARSPAN_NOTICE_NO_COUNTER);
  const char *name = parspan_clock_name(part->clock);
  parspan_put_text(run, "clock", name, .heading = "Clock",
                   .shown =
                       fallback ? parspan_words(run, "%s, since %s", name, fallback->text) : NULL);
  parspan_put_text(run, "clock_reason", fallback ? fallback->text : NULL);
}

static void put_runtimes(ParspanItem *run, const GArray *runtimes) {
  ParspanItem *list = parspan_put_list(run, "runtimes");
  for (guint i = 0; i < runtimes->len; i++) {
    const ParspanRuntimeRow *row = &g_array_index(runtimes, ParspanRuntimeRow, i);
    ParspanItem *object = parspan_put_object(list, NULL);
    parspan_put_text(object, "path", row->path);
    parspan_put_flag(object, "observed", row->observed);
    parspan_put_flag(object, "swapped", row->swapped);
    g_autofree char *text = g_strconcat(row->path, row->observed ? "" : " (not observed)", NULL);
    parspan_put_text(run, NULL, text, .heading = "Runtime");
  }
}

static void put_machine(ParspanItem *object, const ParspanReport *report) {
  const ParspanGrant *grant = &report->part->grant;
  parspan_put_ratio(object, "granted_cpus", parspan_run_cpus(report->run));
  parspan_put_count(object, "hardware_threads", grant->hardware_threads);
  parspan_put_count(object, "threads_per_core", grant->threads_per_core);
  parspan_put_count(object, "affinity_cpus",
                    grant->used_cpus ? grant->used_cpus : grant->allowed_cpus);
  parspan_put_count(object, "quota_millicpus", parspan_unless_zero(grant->quota_millicpus));
  parspan_put_time(object, "throttled_ns", grant->throttled_ns);
}

static void put_phase(ParspanItem *object, const ParspanRun *run) {
  parspan_put_text(object, "region", g_array_index(run->part->regions, char *, run->phase.region));
  parspan_put_time(object, "since_ns", parspan_unless_zero(run->phase.since_ns));
  parspan_put_time(object, "until_ns", parspan_unless_zero(run->phase.until_ns));
}

void parspan_report_put_run(ParspanItem *item, const ParspanReport *report, bool all_rows) {
  const ParspanTotals *totals = &report->totals;
  ParspanItem *run = parspan_put_object(item, NULL, .heading = "This run");
  put_spread(run, &(report->base ? report->base : report)->spread);
  put_elapsed(run, report);
  run = parspan_put_object(run, NULL, .not_in = all_rows ? 0 : PARSPAN_IN_TEXT);
  put_losses(run, report);
  parspan_put_time(run, "blocked_ns", report->outcome->blocked_ns);
  parspan_put_time(run, "most_held_lock_ns", totals->top_lock_held_ns);
  parspan_put_count(run, "tasks", totals->tasks);
  if (totals->tasks)
    parspan_put_text(run, NULL, parspan_figure_count(totals->tasks).text, .heading = "Tasks");
  put_clock(run, report->part);
  put_runtimes(run, report->runtimes);
  parspan_put_flag(run, "complete", report->complete);
  parspan_put_flag(run, "folded", totals->is_folded);
  put_phase(parspan_put_object(run, "phase"), report->run);
  put_machine(parspan_put_object(run, "machine"), report);
}
