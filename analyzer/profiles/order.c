/* Joins the ranks as they are read, and says what their graph lacks. */
#include "profiles/order.h"

/* A site with less of both a rank's work and its span does not decide the basis. */
#define TELLING_SHARE 0.02
#define MOST_SEARCHED 16U

ParspanJobOrder *parspan_job_order_new(void) {
  ParspanJobOrder *order = g_new(ParspanJobOrder, 1);
  *order = (ParspanJobOrder){.graph = parspan_job_graph_new(),
                             .strings = g_string_chunk_new(1024),
                             .code_ns = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                             .ranks = g_hash_table_new(NULL, NULL),
                             .folded = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                             .rows = g_array_new(FALSE, FALSE, sizeof(ParspanJobPathRow)),
                             .stretches = g_array_new(FALSE, FALSE, sizeof(ParspanRankStretch))};
  order->late.row.site = &order->late.site;
  return order;
}

void parspan_job_order_free(ParspanJobOrder *order) {
  g_clear_pointer(&order->graph, parspan_job_graph_free);
  g_string_chunk_free(order->strings);
  g_hash_table_unref(order->code_ns);
  g_hash_table_unref(order->ranks);
  g_array_unref(order->folded);
  g_array_unref(order->rows);
  g_array_unref(order->stretches);
  g_clear_pointer(&order->leaders, g_array_unref);
  g_free(order->unmatched_call);
  g_free(order->fixed_team);
  g_free(order->gap);
  g_free(order);
}

static void add_basis(ParspanJobOrder *order, const ParspanOutcome *outcome) {
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *row = outcome->rows->pdata[i];
    if (MAX(parspan_ratio(row->cost.work_ns, outcome->work_ns),
            parspan_ratio(row->cost.critical_ns, outcome->span_ns)) < TELLING_SHARE)
      continue;
    order->basis = MAX(order->basis, row->own_basis);
    if (row->facts.team_choices & 1U << PARSPAN_TEAM_SIZED && !order->fixed_team) {
      g_autofree char *place = parspan_row_describe(row);
      order->fixed_team =
          g_strdup_printf("rank %u sets the team size to %u in %s", outcome->run->part->job.rank,
                          row->facts.largest_team, place);
    }
  }
}

void parspan_job_order_add(ParspanJobOrder *order, const ParspanReport *process) {
  const ParspanPart *part = process->part;
  const ParspanOutcome *outcome = process->outcome;
  if (part->job.size < 2 || !parspan_part_find_notice(part, PARSPAN_NOTICE_MESSAGES))
    return;
  order->has_twins |= !g_hash_table_add(order->ranks, GUINT_TO_POINTER(part->job.rank));
  order->is_too_large |= !parspan_job_graph_add(order->graph, outcome);
  if (part->is_folded)
    g_array_append_val(order->folded, part->job.rank);
  if (outcome->totals.unmatched_site && !order->unmatched_call)
    order->unmatched_call =
        parspan_row_describe(&outcome->all_rows[outcome->totals.unmatched_site]);
  add_basis(order, outcome);
  parspan_job_order_add_code(order, outcome->trial);
}

static GArray *list_unjoined(const ParspanJobOrder *order, const ParspanJobReport *job) {
  GArray *ranks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (guint i = 0; i < job->ranks->len; i++) {
    uint32_t rank = g_array_index(job->ranks, ParspanProcessRow, i).job.rank;
    if (!g_hash_table_contains(order->ranks, GUINT_TO_POINTER(rank)))
      g_array_append_val(ranks, rank);
  }
  return ranks;
}

static char *describe_ranks(const char *before, const GArray *ranks, const char *after) {
  g_autofree char *names = parspan_numbers_describe("rank", ranks);
  return ranks->len ? g_strconcat(before, names, after, NULL) : NULL;
}

/* The first reason explains those after it. */
static char *find_gap(const ParspanJobOrder *order, const ParspanJobReport *job) {
  g_autoptr(GArray) unjoined = list_unjoined(order, job);
  g_array_sort(order->folded, parspan_ascending_u32);
  if (order->has_twins || order->is_too_large)
    return g_strdup(order->has_twins ? "a rank ran more than one MPI program"
                                     : "the job has more than 500 million messages");
  if (job->n_missing)
    return g_strdup_printf("the profile lacks %u of the ranks", job->n_missing);
  if (job->ranks->len < job->size)
    return g_strdup_printf("the chosen region is in only %u of the %u ranks", job->ranks->len,
                           job->size);
  char *gap =
      describe_ranks("", job->with[PARSPAN_RANK_DIED], " died")
          ?: describe_ranks("the recording of ", job->with[PARSPAN_RANK_INCOMPLETE], " is incomplete")
          ?: describe_ranks("the messages of ", unjoined, " were not recorded")
          ?: describe_ranks("the messages of ", order->folded, " were lost in folding, which a larger --max-size avoids");
  if (gap || !order->graph)
    return gap;
  if (order->unmatched_call)
    return g_strconcat("the order that ", order->unmatched_call,
                       " sets among ranks is not recorded", NULL);
  uint64_t count = order->graph->n_unmatched;
  return count ? g_strdup_printf("%s of its sends, receives and collectives found no match",
                                 parspan_figure_count(count).text)
               : NULL;
}

void parspan_job_order_finish(ParspanJobOrder *order, const ParspanJobReport *job) {
  if (order->has_twins || order->is_too_large || order->graph->members.count < 2)
    g_clear_pointer(&order->graph, parspan_job_graph_free);
  for (guint i = 0; !order->graph && i < job->ranks->len; i++)
    order->span_ns = MAX(order->span_ns, g_array_index(job->ranks, ParspanProcessRow, i).span_ns);
  if (order->graph) {
    parspan_job_graph_finish(order->graph);
    order->span_ns = parspan_whole(
        parspan_job_longest_ns(order->graph, order->graph->costs.at, (ParspanArcRate){0}, NULL));
  }
  order->gap = find_gap(order, job);
  if (order->gap || !order->graph)
    order->basis = PARSPAN_BASIS_LOWER_BOUND;
}

uint64_t parspan_report_job_span_ns(const ParspanReport *report) {
  return report->outcome->job ? parspan_job_outcome_span_ns(report->outcome->job)
                              : (report->base ? report->base : report)->job->order->span_ns;
}

static ParspanTarget *parse_in(const ParspanMember *member, const ParspanRun *own,
                               const char *text) {
  g_auto(ParspanMemberView) view = parspan_member_view(member, own);
  g_autoptr(ParspanTarget) other = view.owned ? parspan_target_parse(view.run, text, NULL) : NULL;
  return other ? parspan_target_new_absent(own, other) : NULL;
}

ParspanTarget *parspan_report_parse_target(const ParspanReport *report, const char *text,
                                           GError **error) {
  const ParspanJobOrder *order = report->outcome->job ? parspan_report_order(report) : NULL;
  ParspanTarget *target = parspan_target_parse(report->run, text, error);
  guint n_leaders = order ? order->leaders->len : 0;
  /* A misspelt name must not take a reading of a whole large job. */
  guint n_others = order ? MIN(order->graph->members.count, MOST_SEARCHED) : 0;
  for (guint i = 0; !target && i < n_leaders + n_others; i++)
    target = parse_in(
        &order->graph->members
             .at[i < n_leaders ? g_array_index(order->leaders, uint32_t, i) : i - n_leaders],
        report->run, text);
  if (target)
    g_clear_error(error);
  return target;
}

ParspanReport *parspan_report_read_holder(const ParspanReport *report, uint32_t cores) {
  const ParspanJobOutcome *job = report->outcome->job;
  uint32_t member = job ? parspan_job_outcome_find_holder(
                              job, parspan_forecast_own_ns(report->outcome, cores), cores)
                        : 0;
  if (!job || member == job->member)
    return NULL;
  g_auto(ParspanMemberView) view =
      parspan_member_view(&job->graph->members.at[member], report->run);
  if (!view.cut)
    return NULL;
  ParspanReport *holder = parspan_report_new(g_steal_pointer(&view.owned));
  holder->outcome->machine = report->outcome->machine;
  parspan_outcome_join_job(holder->outcome, job->graph);
  return holder;
}
