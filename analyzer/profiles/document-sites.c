/* A report's sites, its locks and the stretches of its critical path. */
#include "profiles/document.h"

#define SHOWN_SITES 5U
#define SHOWN_LOCKS 5U

static const struct {
  const char *mark;
  const char *meaning;
} bases[] = {
    [PARSPAN_BASIS_EXACT] = {.mark = " "},
    [PARSPAN_BASIS_ESTIMATED] = {.mark = "~", .meaning = "estimated"},
    [PARSPAN_BASIS_AS_SCHEDULED] = {.mark = "+", .meaning = "as scheduled"},
    [PARSPAN_BASIS_LOWER_BOUND] = {.mark = "?", .meaning = "span is a lower bound"},
};

/* A combined construct's region has its loop's. They are not known if samples missed that loop in
 * some of the region's instances. */
static uint64_t count_iterations(const ParspanReport *report, const ParspanRow *row) {
  const ParspanRow *region = parspan_outcome_find_twin(report->outcome, row, PARSPAN_SITE_PARALLEL);
  const ParspanRow *loop = parspan_outcome_find_twin(report->outcome, row, PARSPAN_SITE_LOOP);
  if (!region || !loop)
    return row->facts.is_uncounted ? 0 : row->facts.iterations;
  return loop->facts.is_uncounted || loop->cost.instances < region->cost.instances
             ? 0
             : loop->facts.iterations;
}

static bool has_samples(const ParspanReport *report) {
  return report->part->samples && !report->part->samples->damaged;
}

/* Like the iterations, a combined construct's region has its loop's. */
static void put_memory(ParspanItem *object, const ParspanReport *report, const ParspanRow *row) {
  const ParspanRow *loop = parspan_outcome_find_twin(report->outcome, row, PARSPAN_SITE_LOOP);
  const ParspanRow *own = loop ? loop : row;
  const ParspanSiteTraffic *traffic =
      &report->run->traffic->sites[parspan_outcome_site_of(report->outcome, own)];
  parspan_put_count(
      object, "traffic_bytes",
      parspan_known_if(traffic->basis == PARSPAN_TRAFFIC_MEASURED,
                       parspan_whole(traffic->bytes_per_ns * (double)own->cost.own_work_ns)));
  parspan_put_count(object, "working_set_bytes", parspan_unless_zero(traffic->working_set_bytes));
  parspan_put_time(object, "kernel_ns", parspan_known_if(has_samples(report), own->kernel_ns));
  parspan_put_time(object, "stalled_ns",
                   parspan_known_if(has_samples(report), own->stalled_ns + own->spin_ns));
}

static void put_site(ParspanItem *object, const ParspanReport *report, const ParspanRow *row) {
  const ParspanSiteCost *cost = &row->cost;
  parspan_put_time(object, "critical_ns", cost->critical_ns, .heading = "critical",
                   .whole = (double)report->span_ns, .is_hot = true);
  parspan_put_time(object, "work_ns", cost->work_ns, .heading = "work",
                   .bar = parspan_ratio(cost->work_ns, report->work_ns));
  parspan_put_time(object, "span_ns", cost->span_ns);
  parspan_put_cycles(object, report, row);
  parspan_put_ratio(object, "parallelism", parspan_ratio(cost->work_ns, MAX(cost->span_ns, 1)),
                    .heading = "parallelism", .remark = bases[row->basis].mark);
  parspan_put_count(object, "count", cost->instances, .heading = "count");
  parspan_put_text(object, NULL, parspan_row_kind_name(row), .heading = "kind");
  parspan_put_time(object, "own_work_ns", cost->own_work_ns);
  parspan_put_time(object, "per_thread_work_ns", row->per_thread_ns);
  parspan_put_time(object, "blocked_ns", row->blocked_ns);
  parspan_put_count(object, "iterations", parspan_unless_zero(count_iterations(report, row)));
  put_memory(object, report, row);
  parspan_put_text(object, "basis", parspan_basis_name(row->basis));
  object->is_minor = MAX(parspan_ratio(cost->critical_ns, report->span_ns),
                         parspan_ratio(cost->own_work_ns, report->work_ns)) < PARSPAN_MINOR_SHARE;
}

/* `marked` has a bit for each basis. NULL if none of them has a mark. */
static char *describe_marks(unsigned marked, bool all_rows) {
  GString *legend = g_string_new(
      all_rows ? "Critical time is the site's own. Work includes the sites inside it." : NULL);
  for (unsigned basis = PARSPAN_BASIS_ESTIMATED; basis < G_N_ELEMENTS(bases); basis++)
    if (marked & 1U << basis)
      g_string_append_printf(legend, "%s%s %s", legend->len ? "  " : "", bases[basis].mark,
                             bases[basis].meaning);
  return g_string_free(legend, legend->len == 0);
}

static void put_sites(ParspanItem *list, const ParspanReport *report, bool all_rows) {
  guint shown = 0;
  unsigned marked = 0;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    ParspanItem *object = parspan_row_put(list, row, "site", "site");
    put_site(object, report, row);
    if (all_rows || (!object->is_minor && shown++ < list->most))
      marked |= 1U << row->basis;
  }
  list->remark = parspan_keep(list, describe_marks(marked, all_rows));
}

static void put_lock(ParspanItem *object, const ParspanReport *report, const ParspanRow *row) {
  parspan_put_time(object, "held_ns", row->facts.held_ns, .heading = "held",
                   .bar = parspan_ratio(row->facts.held_ns, report->work_ns));
  parspan_put_time(object, "wait_ns", row->facts.wait_ns, .heading = "waiting", .is_hot = true,
                   .bar = parspan_ratio(row->facts.wait_ns, report->work_ns));
  parspan_put_count(object, NULL, row->facts.waits, .column = "count", .heading = "count",
                    .shown = row->hidden ? "sampled" : NULL);
  parspan_put_count(object, "count", parspan_unless_zero(row->facts.waits));
  parspan_put_flag(object, "sampled", row->hidden != 0);
  parspan_put_text(object, NULL, parspan_row_kind_name(row), .heading = "kind");
}

/* The text shows the locks only if together they matter. */
static void put_locks(ParspanItem *list, const ParspanReport *report) {
  const GPtrArray *locks = report->outcome->locks;
  uint64_t top_ns = report->totals.top_lock_held_ns;
  uint64_t first_ns = locks->len ? ((const ParspanRow *)locks->pdata[0])->facts.held_ns : 0;
  double share =
      parspan_ratio(MAX(top_ns, first_ns) + report->totals.lock_wait_ns, report->work_ns);
  for (guint i = 0; i < locks->len; i++) {
    ParspanItem *object = parspan_row_put(list, locks->pdata[i], "lock", "site");
    put_lock(object, report, locks->pdata[i]);
    object->is_minor = share < PARSPAN_MINOR_SHARE;
  }
  if (top_ns)
    list->remark = parspan_words(
        list, "%s %s. Locks and serial code bound the speed-up at %s.",
        first_ns > top_ns
            ? "A row may add up several locks. The most that is known to be under any one is"
            : "The most-held lock takes",
        PARSPAN_TIME(top_ns),
        parspan_figure_ratio(parspan_outcome_lock_bound(report->outcome)).text);
}

static void put_path(ParspanItem *list, const GArray *path) {
  for (guint i = 0; i < path->len; i++) {
    const ParspanPathStretch *stretch = &g_array_index(path, ParspanPathStretch, i);
    ParspanItem *object = parspan_put_object(list, NULL);
    parspan_row_put_place(object, stretch->row);
    parspan_put_time(object, "start_ns", stretch->start_ns);
    parspan_put_time(object, "critical_ns", stretch->critical_ns);
  }
}

void parspan_report_put_sites(ParspanItem *item, const ParspanReport *report, bool all_rows) {
  const char *heading =
      report->job ? parspan_words(item, "Critical path of rank %u alone", report->part->job.rank)
                  : "Critical path";
  put_sites(parspan_put_list(item, "sites", .heading = heading, .most = SHOWN_SITES), report,
            all_rows);
  put_locks(parspan_put_list(item, "locks", .heading = "Locks", .most = SHOWN_LOCKS,
                             .not_in = all_rows ? 0 : PARSPAN_IN_TEXT),
            report);
  put_path(parspan_put_list(item, "critical_path"), report->outcome->path);
}
