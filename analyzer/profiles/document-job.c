/* A report's processes, its ranks and its waits in MPI. */
#include "profiles/document.h"

#include "profiles/order.h"

#define SHOWN_ROWS 5U
#define SHOWN_RANKS 8U
#define SHOWN_LIGHTEST_RANKS 3U
#define MOST_MISSING_LISTED 10000U

static const char *const trait_names[PARSPAN_N_RANK_TRAITS] = {
    [PARSPAN_RANK_HEAVY] = "heavy",          [PARSPAN_RANK_LIGHT] = "light",
    [PARSPAN_RANK_WAITING] = "waiting",      [PARSPAN_RANK_DIED] = "died",
    [PARSPAN_RANK_FAILED] = "failed",        [PARSPAN_RANK_INCOMPLETE] = "incomplete",
    [PARSPAN_RANK_UNSEEN] = "unintercepted",
};

static void put_calls(ParspanItem *list, const GPtrArray *calls) {
  for (guint i = 0; i < calls->len; i++) {
    const ParspanRow *row = calls->pdata[i];
    ParspanItem *object = parspan_row_put(list, row, "mpi", "call");
    parspan_put_time(object, "wait_ns", row->facts.wait_ns, .heading = "waiting");
    parspan_put_count(object, "count", row->facts.waits, .heading = "count");
  }
}

static void put_identity(ParspanItem *object, char **command, const ParspanJob *place) {
  parspan_put_sentences(parspan_put_list(object, "command"), command, g_strv_length(command));
  parspan_put_count(object, "rank", parspan_known_if(place->size > 0, place->rank));
  parspan_put_text(object, "host", place->host);
}

static void put_work_and_span(ParspanItem *object, const ParspanProcessRow *row) {
  parspan_put_time(object, "work_ns", row->work_ns, .heading = "work");
  parspan_put_time(object, "span_ns", row->span_ns, .heading = "span");
  parspan_put_ratio(object, "parallelism", parspan_ratio(row->work_ns, row->span_ns),
                    .heading = "parallelism");
}

static void put_process(ParspanItem *object, const ParspanProcessRow *row) {
  parspan_put_count(object, "pid", row->pid, .heading = "pid",
                    .shown = parspan_words(object, "%" G_GUINT64_FORMAT, row->pid));
  put_identity(object, row->command, &row->job);
  put_work_and_span(object, row);
  parspan_put_time(object, "mpi_wait_ns", row->mpi_wait_ns);
  parspan_put_time(object, "elapsed_ns", row->elapsed_ns, .heading = "elapsed");
  parspan_put_flag(object, "complete", row->complete, .heading = "complete",
                   .not_in = PARSPAN_IN_TEXT);
  parspan_put_place(object, NULL, parspan_keep(object, parspan_text_command(row->command)),
                    .heading = "command");
}

/* People see the table only if it has more than the ranks' does. */
static void put_processes(ParspanItem *item, const ParspanReport *report) {
  guint count = report->processes ? report->processes->len : 0;
  bool is_shown = count > 1 && !(report->job && report->job->ranks->len == count);
  ParspanItem *list = parspan_put_list(item, "processes", .heading = is_shown ? "Processes" : NULL,
                                       .most = SHOWN_ROWS);
  for (guint i = 0; i < count; i++)
    put_process(parspan_put_object(list, NULL),
                &g_array_index(report->processes, ParspanProcessRow, i));
}

static void put_rank(ParspanItem *object, const ParspanJobReport *job,
                     const ParspanProcessRow *row) {
  g_autoptr(GString) host = g_string_new(row->job.host);
  for (ParspanRankTrait trait = 0; trait < PARSPAN_RANK_UNSEEN; trait++)
    if (parspan_rank_has(job, row, trait))
      g_string_append_printf(host, ", %s", trait_names[trait]);
  parspan_put_count(object, NULL, row->job.rank, .column = "place", .heading = "rank",
                    .shown = parspan_words(object, "%u", row->job.rank));
  put_work_and_span(object, row);
  parspan_put_time(object, "wait_ns", row->mpi_wait_ns, .heading = "in MPI",
                   .shown = row->saw_mpi ? NULL : "?");
  parspan_put_time(object, NULL, row->elapsed_ns, .heading = "elapsed");
  parspan_put_place(object, NULL, host->str, .heading = "host");
}

/* CSV has them in order. People see first those with the most work, and last those with least. */
static void put_ranks(ParspanItem *item, const ParspanJobReport *job) {
  g_autoptr(GArray) sorted = g_array_copy(job->ranks);
  g_array_sort(sorted, parspan_process_by_work);
  ParspanItem *records = parspan_put_list(item, NULL);
  ParspanItem *table = parspan_put_list(item, NULL, .heading = "Ranks", .most = SHOWN_RANKS,
                                        .last = SHOWN_LIGHTEST_RANKS);
  for (guint i = 0; i < sorted->len; i++) {
    put_rank(parspan_put_object(records, NULL, .record = "rank"), job,
             &g_array_index(job->ranks, ParspanProcessRow, i));
    put_rank(parspan_put_object(table, NULL), job, &g_array_index(sorted, ParspanProcessRow, i));
  }
  table->remark =
      parspan_words(item, "%u of %u, on %u host%s, with %s of work in all. The median is %s.",
                    job->ranks->len, job->size, job->n_hosts, parspan_plural(job->n_hosts),
                    PARSPAN_TIME(job->work_ns), PARSPAN_TIME(job->median_work_ns));
}

static void put_missing(ParspanItem *list, const GArray *ranges) {
  guint listed = 0;
  for (guint i = 0; i < ranges->len; i++) {
    const ParspanRankRange *range = &g_array_index(ranges, ParspanRankRange, i);
    for (uint32_t rank = range->first; rank <= range->last && listed++ < MOST_MISSING_LISTED;
         rank++)
      parspan_put_count(list, NULL, rank);
  }
}

static void put_path(ParspanItem *list, const ParspanJobOrder *order) {
  for (guint i = 0; i < order->rows->len; i++) {
    const ParspanJobPathRow *row = &g_array_index(order->rows, ParspanJobPathRow, i);
    ParspanItem *object = parspan_put_object(
        list, NULL,
        .is_minor = parspan_ratio(row->critical_ns, order->span_ns) < PARSPAN_MINOR_SHARE);
    parspan_put_time(object, "critical_ns", row->critical_ns, .heading = "critical",
                     .whole = (double)order->span_ns, .is_hot = true);
    parspan_put_count(object, "rank", row->rank, .heading = "rank",
                      .shown = parspan_words(object, "%u", row->rank));
    parspan_put_text(object, "file", row->file);
    parspan_put_count(object, "line", parspan_unless_zero(row->line));
    parspan_put_text(object, "function", row->function);
    parspan_put_text(object, "kind", row->kind);
    parspan_put_place(object, NULL, row->place, .heading = "code", .remark = row->function);
  }
}

void parspan_report_put_job_path(ParspanItem *item, const ParspanReport *report) {
  const ParspanJobOrder *order = report->base ? NULL : parspan_report_order(report);
  if (order)
    put_path(parspan_put_list(item, NULL, .heading = "Critical path across the ranks",
                              .most = SHOWN_ROWS, .not_in = PARSPAN_IN_JSON),
             order);
}

/* After a change, only the span is worked out again. */
static void put_order(ParspanItem *object, const ParspanJobOrder *order,
                      const ParspanReport *report) {
  const ParspanJobGraph *graph = order->graph;
  ParspanItem *record = parspan_put_object(object, NULL, .record = "job");
  parspan_put_time(record, "span_ns", parspan_report_job_span_ns(report));
  parspan_put_text(record, "basis", parspan_basis_name(order->basis));
  parspan_put_text(object, "gap", order->gap);
  parspan_put_count(object, "messages", graph ? graph->n_messages : 0);
  parspan_put_count(object, "unmatched", graph ? graph->n_unmatched : 0);
  parspan_put_time(object, "ideal_ns", parspan_known_if(graph && !report->base, order->ideal_ns));
  parspan_put_time(object, "imbalance_ns",
                   parspan_known_if(graph && !report->base, order->imbalance_ns));
  ParspanItem *path = parspan_put_list(object, "critical_path");
  if (!report->base)
    put_path(path, order);
}

static void put_job(ParspanItem *object, const ParspanJobReport *job, const ParspanReport *report) {
  put_order(object, job->order, report);
  parspan_put_count(object, "size", job->size);
  parspan_put_count(object, "hosts", job->n_hosts);
  parspan_put_time(object, "work_ns", job->work_ns);
  parspan_put_time(object, "median_work_ns", job->median_work_ns);
  put_missing(parspan_put_list(object, "missing"), job->missing);
  for (ParspanRankTrait trait = 0; trait < PARSPAN_N_RANK_TRAITS; trait++) {
    ParspanItem *ranks = parspan_put_list(object, trait_names[trait]);
    for (guint i = 0; i < job->with[trait]->len; i++)
      parspan_put_count(ranks, NULL, g_array_index(job->with[trait], uint32_t, i));
  }
  put_ranks(object, job);
}

void parspan_report_put_job(ParspanItem *item, const ParspanReport *report) {
  const ParspanReport *recorded = report->base ? report->base : report;
  parspan_put_count(item, "pid", report->part->pid);
  put_identity(item, report->part->command, &report->part->job);
  put_calls(parspan_put_list(item, "mpi_calls", .heading = "Waiting in MPI", .most = SHOWN_ROWS),
            report->mpi_calls);
  if (recorded->job)
    put_job(parspan_put_object(item, "job"), recorded->job, report);
  else
    parspan_put_text(item, "job", NULL);
  put_processes(item, recorded);
}
