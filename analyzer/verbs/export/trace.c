#include "verbs/export/trace.h"

#include "render/render.h"

#define WARN(trace, ...) g_ptr_array_add((trace)->warnings, g_strdup_printf(__VA_ARGS__))

static bool comes_before(const ParspanTimeline *first, const ParspanTimeline *second) {
  return first->rank != second->rank ? first->rank < second->rank
                                     : first->birth_real_ns < second->birth_real_ns;
}

static void add_timeline(ParspanTrace *trace, const ParspanReport *report, const char *name) {
  ParspanTimeline *timeline = parspan_timeline_new(report, trace->limit);
  guint place = trace->timelines->len;
  while (place && comes_before(timeline, trace->timelines->pdata[place - 1]))
    place--;
  g_ptr_array_insert(trace->timelines, (gint)place, timeline);
  if (timeline->grain_ns)
    WARN(trace,
         "In %s, slices under %s are merged, and have no arrows between them. Look closer with "
         "--since and --until, or raise --limit.",
         name, PARSPAN_TIME(timeline->grain_ns));
  if (timeline->n_lost_arrows)
    WARN(trace, "In %s, %s of the arrows are left out. Raise --limit for more.", name,
         parspan_figure_count(timeline->n_lost_arrows).text);
}

void parspan_trace_add(ParspanTrace *trace, const ParspanReport *report) {
  if (!parspan_request_admits(trace->request, report->part))
    return;
  g_autofree char *name = parspan_part_describe(report->part);
  if (report->totals.is_folded)
    WARN(trace,
         "The trace leaves out %s, which was folded and so has no timeline. Record with a larger "
         "--max-size.",
         name);
  else
    add_timeline(trace, report, name);
}

/* The least that a stretch must have, for the longest to fit the limit. */
static uint64_t find_least_ns(const GArray *stretches, guint most) {
  if (stretches->len <= most)
    return 0;
  g_autofree uint64_t *all_ns = g_new(uint64_t, stretches->len);
  for (guint i = 0; i < stretches->len; i++)
    all_ns[i] = g_array_index(stretches, ParspanRankStretch, i).critical_ns;
  qsort(all_ns, stretches->len, sizeof *all_ns, parspan_ascending_u64);
  return all_ns[stretches->len - most - 1] + 1;
}

void parspan_trace_add_job(ParspanTrace *trace, const ParspanJobOrder *order) {
  g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < trace->timelines->len; i++)
    g_hash_table_insert(numbers, ((ParspanTimeline *)trace->timelines->pdata[i])->path,
                        GUINT_TO_POINTER(i + 1));
  uint64_t least_ns = find_least_ns(order->stretches, trace->limit);
  for (guint i = 0; i < order->stretches->len; i++) {
    const ParspanRankStretch *stretch = &g_array_index(order->stretches, ParspanRankStretch, i);
    guint number = GPOINTER_TO_UINT(
        g_hash_table_lookup(numbers, order->graph->members.at[stretch->member].path));
    if (number && stretch->end_ns && stretch->critical_ns >= least_ns)
      g_array_append_vals(trace->job_path, &(ParspanTracedStretch){stretch, number - 1}, 1);
  }
  if (least_ns)
    WARN(trace, "The job's path leaves out stretches under %s. Raise --limit for more.",
         PARSPAN_TIME(least_ns));
}

ParspanTrace *parspan_trace_new(ParspanRequest *request, uint32_t limit) {
  ParspanTrace *trace = g_new(ParspanTrace, 1);
  *trace = (ParspanTrace){.request = request,
                          .limit = limit,
                          .timelines =
                              g_ptr_array_new_with_free_func((GDestroyNotify)parspan_timeline_free),
                          .job_path = g_array_new(FALSE, FALSE, sizeof(ParspanTracedStretch)),
                          .warnings = g_ptr_array_new_with_free_func(g_free)};
  request->watches = true;
  request->times = true;
  return trace;
}

void parspan_trace_free(ParspanTrace *trace) {
  g_ptr_array_unref(trace->timelines);
  g_array_unref(trace->job_path);
  g_ptr_array_unref(trace->warnings);
  g_free(trace);
}
