/* The ranks and the waits in MPI, as text and as JSON. */
#include "profiles/job.h"

#define SHOWN_RANKS 8U
#define SHOWN_CALLS 5U
#define MOST_MISSING_LISTED 10000U

static const char *const trait_names[PARSPAN_N_RANK_TRAITS] = {
    "heavy", "light", "waiting", "died", "failed", "incomplete", "unintercepted"};

static void print_calls(ParspanPage *page, const GPtrArray *calls) {
  if (!calls->len)
    return;
  parspan_page_heading(page, "Waiting in MPI");
  parspan_page_print(page, "    waiting       count  call\n");
  guint shown = page->all_rows ? calls->len : MIN(calls->len, SHOWN_CALLS);
  for (guint i = 0; i < shown; i++) {
    const ParspanRow *row = calls->pdata[i];
    g_autofree char *where = parspan_site_where(row->site);
    parspan_page_print(page, "  %9s %11s  ", PARSPAN_TIME(row->facts.wait_ns),
                       parspan_figure_count(row->facts.waits).text);
    parspan_page_finish_place(page, where, row->site->name.function);
  }
  parspan_page_more(page, calls->len - shown);
}

static void print_rank(ParspanPage *page, const ParspanJobReport *job,
                       const ParspanProcessRow *row) {
  parspan_page_print(
      page, "  %7u %9s %9s %12s %9s %9s  ", row->job.rank, PARSPAN_TIME(row->work_ns),
      PARSPAN_TIME(row->span_ns), PARSPAN_RATIO(row->work_ns, row->span_ns),
      row->saw_mpi ? PARSPAN_TIME(row->mpi_wait_ns) : "?", PARSPAN_TIME(row->elapsed_ns));
  g_autoptr(GString) rest = g_string_new(row->job.host);
  for (ParspanRankTrait trait = 0; trait < PARSPAN_RANK_UNSEEN; trait++)
    if (parspan_rank_has(job, row, trait))
      g_string_append_printf(rest, ", %s", trait_names[trait]);
  parspan_page_finish_line(page, rest->str);
}

static int by_work(const void *a, const void *b) {
  return parspan_descending((*(ParspanProcessRow *const *)a)->work_ns,
                            (*(ParspanProcessRow *const *)b)->work_ns);
}

/* Those with the most work, and those with the least. */
static void print_ranks(ParspanPage *page, const ParspanJobReport *job) {
  g_autoptr(GPtrArray) rows = g_ptr_array_new();
  for (guint i = 0; i < job->ranks->len; i++)
    g_ptr_array_add(rows, &g_array_index(job->ranks, ParspanProcessRow, i));
  g_ptr_array_sort(rows, by_work);
  if (!page->all_rows && rows->len > SHOWN_RANKS)
    g_ptr_array_remove_range(rows, SHOWN_RANKS - 3, rows->len - SHOWN_RANKS);
  parspan_page_heading(page, "Ranks");
  parspan_page_print(page, "  %u of %u, on %u host%s, with %s of work in all. The median is %s.\n",
                     job->ranks->len, job->size, job->n_hosts, parspan_plural(job->n_hosts),
                     PARSPAN_TIME(job->work_ns), PARSPAN_TIME(job->median_work_ns));
  parspan_page_print(page,
                     "     rank      work      span  parallelism    in MPI   elapsed  host\n");
  for (guint i = 0; i < rows->len; i++)
    print_rank(page, job, rows->pdata[i]);
  parspan_page_more(page, job->ranks->len - rows->len);
}

void parspan_report_print_job(ParspanPage *page, const ParspanReport *report) {
  print_calls(page, report->mpi_calls);
  if (report->job)
    print_ranks(page, report->job);
}

void parspan_rank_add_json(JsonBuilder *json, const ParspanJob *place, uint64_t mpi_wait_ns) {
  if (place->size)
    parspan_json_count(json, "rank", place->rank);
  else
    parspan_json_text(json, "rank", NULL);
  parspan_json_text(json, "host", place->host);
  parspan_json_count(json, "mpi_wait_ns", mpi_wait_ns);
}

static void add_missing(JsonBuilder *json, const GArray *ranges) {
  guint listed = 0;
  parspan_json_begin_list(json, "missing");
  for (guint i = 0; i < ranges->len; i++) {
    const ParspanRankRange *range = &g_array_index(ranges, ParspanRankRange, i);
    for (uint32_t rank = range->first; rank <= range->last && listed++ < MOST_MISSING_LISTED;
         rank++)
      json_builder_add_int_value(json, rank);
  }
  json_builder_end_array(json);
}

void parspan_job_add_json(JsonBuilder *json, const ParspanJobReport *job) {
  if (!job) {
    parspan_json_text(json, "job", NULL);
    return;
  }
  json_builder_begin_object(json_builder_set_member_name(json, "job"));
  parspan_json_count(json, "size", job->size);
  parspan_json_count(json, "hosts", job->n_hosts);
  parspan_json_count(json, "work_ns", job->work_ns);
  parspan_json_count(json, "median_work_ns", job->median_work_ns);
  add_missing(json, job->missing);
  for (ParspanRankTrait trait = 0; trait < PARSPAN_N_RANK_TRAITS; trait++) {
    parspan_json_begin_list(json, trait_names[trait]);
    for (guint i = 0; i < job->with[trait]->len; i++)
      json_builder_add_int_value(json, g_array_index(job->with[trait], uint32_t, i));
    json_builder_end_array(json);
  }
  json_builder_end_object(json);
}
