/* Takes from a run's report what the models need. */
#include "verbs/model/study.h"

#include "findings/findings.h"

#include <math.h>

/* With a site's strands this many times as long, the critical path is the one with most of them. */
#define FAVOUR 65536

typedef struct {
  ParspanSweep sweep;
  const uint32_t *numbers; /* the study's, by site */
  uint32_t number;
} Favour;

static void favoured_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                           uint64_t *work_ns, uint64_t *span_ns) {
  Favour *favour = data;
  parspan_scenario_costs(graph, &favour->sweep, first, count, work_ns, span_ns);
  for (uint32_t i = 0; i < count; i++)
    span_ns[i] *=
        favour->numbers[parspan_graph_site_of(graph, first + i)] == favour->number ? FAVOUR : 1;
}

static uint32_t index_of(const ParspanReport *report, const ParspanRow *row) {
  return (uint32_t)(row - report->outcome->all_rows);
}

static const char *module_of(const ParspanRow *row) {
  return g_intern_string((row->before ? row->before : row->site)->module);
}

static char *identify(const ParspanReport *report, const ParspanRow *row) {
  g_autofree char *place = parspan_sites_identify(report->sites, index_of(report, row));
  return g_strjoin("\n", place, module_of(row), NULL);
}

/* A loop that only samples show may be missed in a short run, and its time is then its region's.
 * So it always counts there. Gives the site that each one counts in. */
static uint32_t *find_hosts(const ParspanReport *report) {
  const ParspanGraph *graph = report->run->graph;
  const ParspanSite *sites = report->sites->at;
  uint32_t *hosts = g_new(uint32_t, graph->n_sites);
  for (uint32_t site = 0; site < graph->n_sites; site++)
    hosts[site] = site;
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    uint32_t site = graph->nodes.at[i].site;
    if (!sites[site].is_found || sites[site].kind != PARSPAN_SITE_LOOP || hosts[site] != site)
      continue;
    uint32_t node = i;
    while (node && sites[graph->nodes.at[node].site].kind != PARSPAN_SITE_PARALLEL)
      node = graph->nodes.at[node].parent;
    if (node && report->outcome->all_rows[graph->nodes.at[node].site].cost.instances)
      hosts[site] = graph->nodes.at[node].site;
  }
  return hosts;
}

/* Counts and weights change with the setting, so they tell nothing of which site it is. */
static ParspanLandmark landmark_of(const ParspanReport *report, const ParspanRow *row) {
  ParspanLandmark mark = parspan_site_landmark(report->sites, row->site, parspan_row_kind_name(row),
                                               &(ParspanSiteCost){0});
  mark.file = g_intern_string(mark.file);
  mark.function = g_intern_string(mark.function);
  return mark;
}

/* Each setting may have a build of its own, as with `./solver-{n}`. Sites that are new to the study
 * are then matched with those of the other builds. Within one build, a new site is just that. */
static void match_other_builds(ParspanStudy *study, const ParspanReport *report,
                               const GPtrArray *rows) {
  g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
  g_autoptr(GPtrArray) identities = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GArray) new = g_array_new(FALSE, FALSE, sizeof(ParspanLandmark));
  for (guint i = 0; i < rows->len; i++) {
    const ParspanRow *row = rows->pdata[i];
    g_autofree char *identity = identify(report, row);
    void *number = g_hash_table_lookup(study->site_numbers, identity);
    ParspanLandmark mark = landmark_of(report, row);
    g_hash_table_add(modules, (void *)module_of(row));
    g_hash_table_add(known, number);
    if (!number) {
      g_array_append_val(new, mark);
      g_ptr_array_add(identities, g_steal_pointer(&identity));
    }
  }
  g_autoptr(GPtrArray) numbers = g_ptr_array_new();
  g_autoptr(GArray) old = g_array_new(FALSE, FALSE, sizeof(ParspanLandmark));
  for (guint i = 0; i < study->sites->len; i++) {
    const ParspanStudySite *site = study->sites->pdata[i];
    if (!g_hash_table_contains(modules, site->module) &&
        !g_hash_table_contains(known, GUINT_TO_POINTER(i + 1))) {
      g_array_append_val(old, site->landmark);
      g_ptr_array_add(numbers, GUINT_TO_POINTER(i + 1));
    }
  }
  g_autofree uint32_t *partners = parspan_landmarks_match(old, new);
  for (guint i = 0; i < new->len; i++)
    if (partners[i] != PARSPAN_NO_MATCH)
      g_hash_table_insert(study->site_numbers, g_strdup(identities->pdata[i]),
                          numbers->pdata[partners[i]]);
}

/* A flag for each site. */
static bool *find_recursions(const ParspanReport *report) {
  const ParspanGraph *graph = report->run->graph;
  const ParspanNode *nodes = graph->nodes.at;
  const ParspanSite *sites = report->sites->at;
  bool *is_recursive = g_new0(bool, graph->n_sites);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    uint32_t site = nodes[i].site;
    if (sites[site].kind != PARSPAN_SITE_TASK || is_recursive[site])
      continue;
    uint32_t maker = nodes[i].parent;
    while (maker && sites[nodes[maker].site].kind != PARSPAN_SITE_TASK)
      maker = nodes[maker].parent;
    is_recursive[site] = maker && nodes[maker].site == site;
  }
  return is_recursive;
}

static void enter_site(ParspanStudy *study, const ParspanReport *report, const ParspanRow *row,
                       const bool *is_recursive) {
  g_autofree char *identity = identify(report, row);
  uint32_t number = parspan_study_site(study, identity);
  ParspanStudySite *site = study->sites->pdata[number];
  const ParspanSourceName *name = &(row->before ? row->before : row->site)->name;
  if (!site->description)
    *site = (ParspanStudySite){.description = parspan_row_describe(row),
                               .file = g_strdup(name->file),
                               .line = name->line,
                               .function = g_strdup(name->function),
                               .kind = parspan_row_kind_name(row),
                               .is_serial = row->site->kind == PARSPAN_SITE_SERIAL};
  site->is_recursive |= is_recursive[index_of(report, row)];
  site->module = module_of(row);
  site->landmark = landmark_of(report, row);
}

static void enter_sites(ParspanStudy *study, const ParspanReport *report) {
  g_autofree uint32_t *hosts = find_hosts(report);
  g_autoptr(GPtrArray) rows = g_ptr_array_new();
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    ParspanRow *row = report->outcome->rows->pdata[i];
    if (hosts[index_of(report, row)] == index_of(report, row))
      g_ptr_array_add(rows, row);
  }
  match_other_builds(study, report, rows);
  g_autofree bool *is_recursive = find_recursions(report);
  for (guint i = 0; i < rows->len; i++)
    enter_site(study, report, rows->pdata[i], is_recursive);
}

uint32_t *parspan_study_number_sites(const ParspanStudy *study, const ParspanReport *report) {
  g_autofree uint32_t *hosts = find_hosts(report);
  uint32_t *numbers = g_new(uint32_t, report->run->graph->n_sites);
  for (uint32_t site = 0; site < report->run->graph->n_sites; site++)
    numbers[site] = PARSPAN_NO_MATCH;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    uint32_t site = index_of(report, report->outcome->rows->pdata[i]);
    g_autofree char *identity = identify(report, &report->outcome->all_rows[hosts[site]]);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(study->site_numbers, identity));
    numbers[site] = number ? number - 1 : PARSPAN_NO_MATCH;
  }
  return numbers;
}

static double sum_interrupts(const ParspanReport *report, const Favour *favour,
                             const ParspanEvaluation *evaluation) {
  const ParspanGraph *graph = report->run->graph;
  double sum_ns = 0;
  for (uint32_t i = 0; i < evaluation->path.count; i++) {
    ParspanStep step = parspan_path_step(evaluation, i);
    uint32_t site = parspan_graph_site_of(graph, step.strand);
    uint64_t span_ns = step.span_ns / FAVOUR;
    if (favour->numbers[site] == favour->number && graph->strands.at[step.strand].cost_ns &&
        parspan_row_looks_interrupted(&report->outcome->all_rows[site], span_ns))
      sum_ns += (double)span_ns;
  }
  return sum_ns;
}

static void follow_chain(const ParspanReport *report, Favour *favour, guint n_numbers,
                         ParspanReading *reading) {
  g_autoptr(ParspanEvaluation) evaluation =
      parspan_evaluate(report->run->skeleton, favoured_costs, favour, 0);
  reading->through = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(double)), n_numbers);
  double *through_ns = (double *)reading->through->data;
  for (uint32_t site = 0; site < report->run->graph->n_sites; site++)
    if (favour->numbers[site] != PARSPAN_NO_MATCH)
      through_ns[favour->numbers[site]] += (double)evaluation->sites[site].critical_ns;
  reading->chain_ns = through_ns[favour->number] = floor(through_ns[favour->number] / FAVOUR);
  reading->noise_ns = sum_interrupts(report, favour, evaluation);
}

static void add_row(ParspanReading *reading, const ParspanReport *report, const ParspanRow *row) {
  const ParspanSiteTraffic *traffic = &report->run->traffic->sites[index_of(report, row)];
  bool is_loop = row->site->kind == PARSPAN_SITE_LOOP;
  reading->has_found_loop |= is_loop && row->site->is_found;
  reading->count += is_loop && row->site->is_found ? 0 : (double)row->cost.instances;
  if (is_loop)
    reading->iterations +=
        row->facts.iterations && !row->facts.is_uncounted ? (double)row->facts.iterations : NAN;
  reading->work_ns += (double)row->cost.own_work_ns;
  reading->chain_ns = reading->critical_ns += (double)row->cost.critical_ns;
  reading->noise_ns += (double)row->noise_ns;
  reading->kernel_ns += (double)row->kernel_ns;
  reading->bytes =
      fmax(reading->bytes, traffic->working_set_bytes ? (double)traffic->revisit_bytes : 0);
}

static void read_sites(ParspanStudy *study, ParspanObservation *run, const ParspanReport *report) {
  g_autofree uint32_t *numbers = parspan_study_number_sites(study, report);
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    uint32_t number = numbers[index_of(report, row)];
    ParspanStudySite *site = study->sites->pdata[number];
    site->basis = MAX(site->basis, row->own_basis);
    add_row(parspan_observation_reading(run, number), report, row);
  }
  for (uint32_t number = 0; number < run->readings->len; number++) {
    ParspanReading *reading = parspan_observation_reading(run, number);
    Favour favour = {{.scenario = report->outcome->trial->scenario}, numbers, number};
    if (reading->work_ns > reading->critical_ns)
      follow_chain(report, &favour, run->readings->len, reading);
  }
}

static void copy_warnings(ParspanObservation *run, const ParspanReport *report) {
  g_autoptr(GPtrArray) findings = parspan_findings_new(report, PARSPAN_MANY_CORES);
  run->doubt = parspan_report_doubt(report);
  for (guint i = 0; i < findings->len; i++) {
    const ParspanFinding *finding = findings->pdata[i];
    if (finding->voice == PARSPAN_VOICE_DOUBTS || finding->voice == PARSPAN_VOICE_OPENS)
      g_ptr_array_add(
          run->warnings,
          g_strdup_printf("It may gain much less than its parallelism: %s.", finding->evidence));
  }
  for (guint i = 0; i < report->warnings->len; i++)
    g_ptr_array_add(run->warnings, g_strdup(report->warnings->pdata[i]));
}

void parspan_study_observe(ParspanStudy *study, const ParspanTake *take,
                           const ParspanReport *report) {
  ParspanObservation *run = parspan_study_add(study, take, NULL);
  run->work_ns = (double)report->work_ns;
  run->span_ns = (double)report->span_ns;
  run->locked_ns = report->outcome->locked_ns ? (double)report->outcome->locked_span_ns : 0;
  run->blocked_ns = (double)(report->outcome->blocked_span_ns - report->span_ns);
  run->elapsed_ns = (double)MAX(report->part->launch_elapsed_ns, report->elapsed_ns);
  run->basis = report->basis;
  run->held_ns = (double)report->outcome->locked_ns;
  run->resident_bytes = (double)report->part->resident_bytes;
  run->page_faults = (double)report->part->page_faults;
  enter_sites(study, report);
  read_sites(study, run, report);
  copy_warnings(run, report);
}
