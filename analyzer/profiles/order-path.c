/* Follows two paths through a job. The span's gives the rows and the stretches. The one on the
 * cores that the ranks had gives the late code. */
#include "profiles/order.h"

#include "format/names.h"
#include "profile/progress.h"

/* Each is read again. */
#define MOST_LEADERS 16U

/* A member's arcs on a path, numbered as in its cut. */
typedef struct {
  GArray *arcs;
  GArray *stretches; /* uint32_t, for each of those */
  double ns;
} Part;

typedef struct {
  ParspanJobOrder *order;
  Part *critical; /* these two are by member */
  Part *loaded;
  double loaded_work_ns;
} Tracer;

static Part *parts_new(uint32_t count) {
  Part *parts = g_new0(Part, count);
  for (uint32_t i = 0; i < count; i++)
    parts[i] = (Part){.arcs = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                      .stretches = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
  return parts;
}

static void parts_free(Part *parts, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    g_array_unref(parts[i].arcs);
    g_array_unref(parts[i].stretches);
  }
  g_free(parts);
}

static uint32_t add_arc(const ParspanJobGraph *graph, Part *parts, uint32_t arc,
                        ParspanArcRate rate) {
  uint32_t member = parspan_job_graph_member_of(graph, arc);
  g_array_append_vals(parts[member].arcs, &(uint32_t){arc - graph->members.at[member].first_arc},
                      1);
  parts[member].ns += parspan_arc_ns(graph->costs.at[arc], rate, member);
  return member;
}

static void follow_span(const Tracer *tracer) {
  const ParspanJobGraph *graph = tracer->order->graph;
  GArray *stretches = tracer->order->stretches;
  g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  parspan_job_longest_ns(graph, graph->costs.at, (ParspanArcRate){0}, path);
  for (guint i = 0, latest = PARSPAN_NOWHERE; i < path->len; i++) {
    uint32_t arc = g_array_index(path, uint32_t, i);
    uint32_t member = add_arc(graph, tracer->critical, arc, (ParspanArcRate){0});
    if (member != latest)
      g_array_append_vals(stretches, &(ParspanRankStretch){.member = latest = member}, 1);
    g_array_index(stretches, ParspanRankStretch, stretches->len - 1).critical_ns +=
        parspan_whole(graph->costs.at[arc].span_ns);
    g_array_append_vals(tracer->critical[member].stretches, &(uint32_t){stretches->len - 1}, 1);
  }
}

static void follow_load(Tracer *tracer) {
  ParspanJobOrder *order = tracer->order;
  const ParspanJobGraph *graph = order->graph;
  g_autofree double *slowness = g_new(double, graph->members.count);
  for (uint32_t i = 0; i < graph->members.count; i++)
    slowness[i] = parspan_slowness_on(&graph->members.at[i].slowness, order->cores);
  ParspanArcRate rate = {.add_blocking = true, .slowness = slowness};
  g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  order->ideal_ns = parspan_whole(parspan_job_longest_ns(graph, graph->costs.at, rate, path));
  order->imbalance_ns = parspan_whole(parspan_job_imbalance_ns(graph, graph->costs.at, rate));
  for (guint i = 0; i < path->len; i++) {
    add_arc(graph, tracer->loaded, g_array_index(path, uint32_t, i), rate);
    tracer->loaded_work_ns += graph->costs.at[g_array_index(path, uint32_t, i)].work_ns;
  }
}

static int by_share(const void *a, const void *b, void *shares) {
  return parspan_ascending_double((double *)shares + *(const uint32_t *)b,
                                  (double *)shares + *(const uint32_t *)a);
}

static GArray *list_most(double *shares, uint32_t count, guint most) {
  GArray *members = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (uint32_t i = 0; i < count; i++)
    if (shares[i] > 0)
      g_array_append_val(members, i);
  g_array_sort_with_data(members, by_share, shares);
  return g_array_set_size(members, MIN(members->len, most));
}

/* One member's strands on the path. */
typedef struct {
  ParspanJobOrder *order;
  const ParspanRun *run;
  const Part *part;
  const char **places; /* by site, like the next */
  uint64_t *site_ns;
  uint64_t *serial_mix_ns;
  uint32_t *stretch_of; /* by strand: 1 + its stretch, or 0 */
  uint32_t index;       /* the same for the latest strand, */
  uint64_t longest_ns;  /* and the longest strand of that stretch */
} Sums;

static void add_strand(void *data, uint32_t index, uint32_t strand, uint64_t ns) {
  Sums *sums = data;
  const ParspanGraph *graph = sums->run->graph;
  uint32_t stretch = g_array_index(sums->part->stretches, uint32_t, index);
  uint32_t site = parspan_graph_site_of(graph, strand);
  sums->site_ns[site] += ns;
  if (sums->run->sites->at[site].kind == PARSPAN_SITE_SERIAL)
    sums->serial_mix_ns[parspan_mixes_find(sums->run->mixes, graph,
                                           parspan_graph_source_of(graph, strand))] += ns;
  sums->stretch_of[strand] = stretch + 1;
  if (stretch + 1 != sums->index || ns > sums->longest_ns) {
    g_array_index(sums->order->stretches, ParspanRankStretch, stretch).place = sums->places[site];
    sums->index = stretch + 1;
    sums->longest_ns = ns;
  }
}

static void add_row(const Sums *sums, ParspanJobPathRow row) {
  row.rank = sums->run->part->job.rank;
  row.place = parspan_job_order_keep(sums->order, row.place);
  row.file = parspan_job_order_keep(sums->order, row.file);
  row.function = parspan_job_order_keep(sums->order, row.function);
  if (row.critical_ns)
    g_array_append_val(sums->order->rows, row);
}

static const char **describe_sites(ParspanJobOrder *order, const ParspanSites *sites) {
  const char **places = g_new(const char *, sites->count);
  for (uint32_t i = 0; i < sites->count; i++) {
    const ParspanSite *site = &sites->at[i];
    g_autofree char *place = parspan_row_describe(
        &(ParspanRow){.site = site, .before = site->before ? &sites->at[site->before] : NULL});
    places[i] = parspan_job_order_keep(order, place);
  }
  return places;
}

/* `line` is a spot: the function's own busiest. */
static void add_function(const Sums *sums, uint32_t function, uint32_t line, uint64_t ns) {
  const ParspanOrigins *origins = sums->run->origins;
  const ParspanSpot *spot = &origins->spots.at[line ? line : function];
  g_autofree char *where = parspan_spot_where(spot);
  g_autofree char *place =
      function ? g_strconcat("the serial code at ", where, NULL) : g_strdup("serial code");
  add_row(sums, (ParspanJobPathRow){.kind = "serial",
                                    .place = place,
                                    .file = spot->file,
                                    .line = spot->line,
                                    .function = origins->spots.at[function].function,
                                    .critical_ns = ns});
}

/* Serial code between two MPI calls has no site of its own, so samples name it. */
static void add_serial_rows(const Sums *sums, ParspanScenario *recorded) {
  const ParspanOrigins *origins = sums->run->origins;
  ParspanTrial trial = {.scenario = recorded,
                        .mix_work_ns = sums->serial_mix_ns,
                        .mix_critical_ns = sums->serial_mix_ns};
  g_autofree uint32_t *owners = g_new(uint32_t, origins->n_stacks);
  g_autofree uint32_t *lines = g_new(uint32_t, origins->n_stacks);
  for (uint32_t i = 0; i < origins->n_stacks; i++) {
    ParspanInlineLevel level = parspan_origins_own_level(origins, i);
    owners[i] = level.function;
    lines[i] = level.line;
  }
  g_autofree ParspanShare *by_owner = parspan_trial_share(&trial, owners, origins->spots.count);
  g_autofree ParspanShare *by_line = parspan_trial_share(&trial, lines, origins->spots.count);
  g_autofree uint32_t *busiest = g_new0(uint32_t, origins->spots.count);
  for (uint32_t i = 0; i < origins->n_stacks; i++) {
    uint32_t *line = &busiest[owners[i]];
    if (lines[i] && (!*line || by_line[lines[i]].critical_ns > by_line[*line].critical_ns))
      *line = lines[i];
  }
  for (uint32_t i = 0; i < origins->spots.count; i++)
    if (by_owner[i].critical_ns > 0)
      add_function(sums, i, busiest[i], parspan_whole(by_owner[i].critical_ns));
}

static void add_site_rows(const Sums *sums) {
  for (uint32_t i = 0; i < sums->run->sites->count; i++) {
    const ParspanSite *site = &sums->run->sites->at[i];
    if (site->kind != PARSPAN_SITE_SERIAL)
      add_row(sums, (ParspanJobPathRow){.kind = parspan_site_kind_name(site->kind),
                                        .place = sums->places[i],
                                        .file = site->name.file,
                                        .line = site->name.line,
                                        .function = site->name.function,
                                        .critical_ns = sums->site_ns[i]});
  }
}

static void time_stretches(const Sums *sums) {
  const ParspanGraph *graph = sums->run->graph;
  for (uint32_t i = 0; i < graph->trace_entries.count; i++) {
    const ParspanTraceEntry *entry = &graph->trace_entries.at[i];
    if (!sums->stretch_of[entry->strand])
      continue;
    ParspanRankStretch *stretch = &g_array_index(sums->order->stretches, ParspanRankStretch,
                                                 sums->stretch_of[entry->strand] - 1);
    stretch->start_ns = stretch->end_ns ? MIN(stretch->start_ns, entry->start_ns) : entry->start_ns;
    stretch->end_ns = MAX(stretch->end_ns, entry->end_ns);
  }
}

static void trace_member(ParspanJobOrder *order, const ParspanCut *cut, ParspanScenario *recorded,
                         const Part *part) {
  const ParspanRun *run = recorded->run;
  g_autofree uint64_t *site_ns = g_new0(uint64_t, run->sites->count);
  g_autofree uint64_t *serial_mix_ns = g_new0(uint64_t, run->mixes->mixes.count);
  g_autofree uint32_t *stretch_of = g_new0(uint32_t, run->graph->strands.count);
  g_autofree const char **places = describe_sites(order, run->sites);
  Sums sums = {.order = order,
               .run = run,
               .part = part,
               .places = places,
               .site_ns = site_ns,
               .serial_mix_ns = serial_mix_ns,
               .stretch_of = stretch_of};
  parspan_cut_trace(cut, recorded, part->arcs, add_strand, &sums);
  add_site_rows(&sums);
  add_serial_rows(&sums, recorded);
  time_stretches(&sums);
}

/* What it accounts for is taken off the member's part. */
static void examine(const Tracer *tracer, ParspanLateness *lateness, uint32_t member,
                    const ParspanRun *at_hand) {
  g_auto(ParspanMemberView) view =
      parspan_member_view(&tracer->order->graph->members.at[member], at_hand);
  if (!view.cut)
    return;
  g_autoptr(ParspanScenario) recorded = parspan_scenario_new(view.run, NULL, NULL);
  trace_member(tracer->order, view.cut, recorded, &tracer->critical[member]);
  parspan_lateness_add(lateness, view.cut, recorded, tracer->loaded[member].arcs);
  tracer->critical[member].ns = 0;
}

static int by_critical(const void *a, const void *b) {
  return parspan_descending(((const ParspanJobPathRow *)a)->critical_ns,
                            ((const ParspanJobPathRow *)b)->critical_ns);
}

/* A trace needs the times of every stretch. */
static void choose_leaders(const Tracer *tracer, bool is_timed) {
  ParspanJobOrder *order = tracer->order;
  uint32_t count = order->graph->members.count;
  g_autofree double *shares = g_new(double, count);
  for (uint32_t i = 0; i < count; i++)
    shares[i] = tracer->critical[i].ns / (double)MAX(order->span_ns, 1) +
                tracer->loaded[i].ns / (double)MAX(order->ideal_ns, 1);
  order->leaders = list_most(shares, count, is_timed ? count : MOST_LEADERS);
}

void parspan_job_order_trace(ParspanJobOrder *order, const ParspanReport *report) {
  uint32_t count = order->graph->members.count;
  Tracer tracer = {.order = order, .critical = parts_new(count), .loaded = parts_new(count)};
  order->cores = MAX(parspan_outcome_cores(report->outcome), 1);
  follow_span(&tracer);
  follow_load(&tracer);
  choose_leaders(&tracer, report->run->phase.is_timed);
  ParspanLateness *lateness = parspan_lateness_new(order);
  for (guint i = 0; i < order->leaders->len; i++) {
    examine(&tracer, lateness, g_array_index(order->leaders, uint32_t, i), report->run);
    parspan_progress_report("Following the job's path", (i + 1.0) / order->leaders->len);
  }
  parspan_lateness_finish(lateness, tracer.loaded_work_ns);
  for (uint32_t i = 0; i < count; i++)
    if (tracer.critical[i].ns >= 1)
      g_array_append_vals(order->rows,
                          &(ParspanJobPathRow){.rank = order->graph->members.at[i].rank,
                                               .place = "any of its code",
                                               .critical_ns = parspan_whole(tracer.critical[i].ns)},
                          1);
  g_array_sort(order->rows, by_critical);
  parts_free(tracer.critical, count);
  parts_free(tracer.loaded, count);
}
