#include "profiles/job.h"

#include "profiles/order.h"
#include "whatif/series.h"

/* A rank stands out if its work is this many times the median, or that much less. */
#define OUTLIER_RATIO 1.25
#define OUTLIER_FLOOR_NS 5000000

static int by_rank(const void *a, const void *b) {
  return parspan_ascending_u32(&((const ParspanProcessRow *)a)->job.rank,
                               &((const ParspanProcessRow *)b)->job.rank);
}

static void merge(ParspanProcessRow *rank, const ParspanProcessRow *more) {
  rank->work_ns += more->work_ns;
  rank->mpi_wait_ns += more->mpi_wait_ns;
  rank->locked_ns += more->locked_ns;
  rank->span_ns = MAX(rank->span_ns, more->span_ns);
  rank->elapsed_ns = MAX(rank->elapsed_ns, more->elapsed_ns);
  parspan_usage_add(&rank->usage, more->usage);
  rank->complete &= more->complete;
  rank->has_died |= more->has_died;
  rank->saw_mpi |= more->saw_mpi;
}

/* The sort is stable, so each rank's busiest process comes first. */
static GArray *gather_ranks(const GArray *processes) {
  g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(ParspanProcessRow));
  g_array_sort(g_array_append_vals(sorted, processes->data, processes->len), by_rank);
  GArray *ranks = g_array_new(FALSE, FALSE, sizeof(ParspanProcessRow));
  for (guint i = 0; i < sorted->len; i++) {
    const ParspanProcessRow *row = &g_array_index(sorted, ParspanProcessRow, i);
    if (row->job.size < 2)
      continue;
    if (ranks->len && !by_rank(row, &g_array_index(ranks, ParspanProcessRow, ranks->len - 1)))
      merge(&g_array_index(ranks, ParspanProcessRow, ranks->len - 1), row);
    else
      g_array_append_vals(ranks, row, 1);
  }
  return ranks;
}

static void add_up(ParspanJobReport *job) {
  g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GArray) works = parspan_series_new();
  for (guint i = 0; i < job->ranks->len; i++) {
    const ParspanProcessRow *row = &g_array_index(job->ranks, ParspanProcessRow, i);
    job->size = MAX(job->size, row->job.size);
    job->work_ns += row->work_ns;
    g_hash_table_add(hosts, row->job.host ? row->job.host : "");
    if (!row->has_died)
      g_array_append_vals(works, &(double){(double)row->work_ns}, 1);
  }
  job->n_hosts = g_hash_table_size(hosts);
  parspan_series_sort(works);
  job->median_work_ns = parspan_whole(parspan_series_middle(works));
}

static void find_missing(ParspanJobReport *job, GArray *present) {
  g_array_sort(present, parspan_ascending_u32);
  uint32_t next = 0;
  for (guint i = 0; i <= present->len && next < job->size; i++) {
    uint32_t rank =
        i < present->len ? MIN(g_array_index(present, uint32_t, i), job->size) : job->size;
    if (rank > next) {
      g_array_append_vals(job->missing, &(ParspanRankRange){.first = next, .last = rank - 1}, 1);
      job->n_missing += rank - next;
    }
    next = rank + 1;
  }
}

static bool far_exceeds(uint64_t ns, uint64_t other_ns) {
  return (double)ns >= OUTLIER_RATIO * (double)other_ns && ns - other_ns >= OUTLIER_FLOOR_NS;
}

bool parspan_rank_has(const ParspanJobReport *job, const ParspanProcessRow *row,
                      ParspanRankTrait trait) {
  const bool traits[PARSPAN_N_RANK_TRAITS] = {
      [PARSPAN_RANK_HEAVY] = job->median_work_ns && far_exceeds(row->work_ns, job->median_work_ns),
      [PARSPAN_RANK_LIGHT] = !row->has_died && far_exceeds(job->median_work_ns, row->work_ns),
      [PARSPAN_RANK_WAITING] =
          parspan_ratio(row->mpi_wait_ns, row->elapsed_ns) >= PARSPAN_MOSTLY_WAITING,
      [PARSPAN_RANK_DIED] = row->has_died,
      [PARSPAN_RANK_FAILED] = row->launch_status && !row->has_died,
      [PARSPAN_RANK_INCOMPLETE] = !row->complete && !row->has_died,
      [PARSPAN_RANK_UNSEEN] = !row->saw_mpi,
  };
  return traits[trait];
}

static GArray *list_with(const ParspanJobReport *job, ParspanRankTrait trait) {
  GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (guint i = 0; i < job->ranks->len; i++) {
    const ParspanProcessRow *row = &g_array_index(job->ranks, ParspanProcessRow, i);
    if (parspan_rank_has(job, row, trait))
      g_array_append_val(numbers, row->job.rank);
  }
  return numbers;
}

ParspanJobReport *parspan_job_report_new(const GArray *processes, GArray *present,
                                         ParspanJobOrder **order) {
  g_autoptr(GArray) ranks = gather_ranks(processes);
  if (!ranks->len)
    return NULL;
  ParspanJobReport *job = g_new0(ParspanJobReport, 1);
  job->ranks = g_steal_pointer(&ranks);
  job->missing = g_array_new(FALSE, FALSE, sizeof(ParspanRankRange));
  add_up(job);
  find_missing(job, present);
  for (ParspanRankTrait trait = 0; trait < PARSPAN_N_RANK_TRAITS; trait++)
    job->with[trait] = list_with(job, trait);
  job->order = g_steal_pointer(order);
  parspan_job_order_finish(job->order, job);
  return job;
}

void parspan_job_report_free(ParspanJobReport *job) {
  for (size_t i = 0; i < G_N_ELEMENTS(job->with); i++)
    g_array_unref(job->with[i]);
  g_array_unref(job->ranks);
  g_array_unref(job->missing);
  parspan_job_order_free(job->order);
  g_free(job);
}

const ParspanProcessRow *parspan_job_find_rank(const ParspanJobReport *job, uint32_t rank) {
  ParspanProcessRow wanted = {.job.rank = rank};
  return job->ranks->len
             ? bsearch(&wanted, job->ranks->data, job->ranks->len, sizeof wanted, by_rank)
             : NULL;
}
