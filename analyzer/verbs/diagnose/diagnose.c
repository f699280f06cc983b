/* Sums each process's losses by property and site. */
#include "verbs/diagnose/diagnose.h"

#include "profiles/judge.h"

#define LEAST_SEVERITY 0.005
/* A run whose worst finding is below this is called well tuned. */
#define NOTABLE_SEVERITY 0.05
#define OUTLIER 1.5

static void finding_free(void *data) {
  ParspanProblem *finding = data;
  g_free(finding->key);
  g_free(finding->place);
  parspan_source_name_clear(&finding->name);
  g_free(finding->worst_process);
  g_free(finding->command);
  g_free(finding);
}

ParspanDiagnosis *parspan_diagnosis_new(uint32_t cores) {
  ParspanDiagnosis *diagnosis = g_new(ParspanDiagnosis, 1);
  *diagnosis =
      (ParspanDiagnosis){.cores = cores,
                         .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .findings = g_ptr_array_new_with_free_func(finding_free),
                         .warnings = g_ptr_array_new_with_free_func(g_free)};
  return diagnosis;
}

void parspan_diagnosis_free(ParspanDiagnosis *diagnosis) {
  g_hash_table_unref(diagnosis->by_key);
  g_ptr_array_unref(diagnosis->findings);
  g_ptr_array_unref(diagnosis->warnings);
  g_free(diagnosis->verdict);
  g_free(diagnosis);
}

char *parspan_waste_key(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  if (!row || row->hidden)
    return row ? parspan_row_describe(row) : g_strdup("");
  return parspan_sites_identify(loss->report->sites,
                                (uint32_t)(row - loss->report->outcome->all_rows));
}

/* Serial code has the line of what it leads to. */
static void set_place(ParspanProblem *finding, const ParspanRow *row) {
  const ParspanSourceName *name = &(row->before ? row->before : row->site)->name;
  finding->place = parspan_row_describe(row);
  finding->kind = parspan_row_kind_name(row);
  finding->name = (ParspanSourceName){g_strdup(name->file), name->line, g_strdup(name->function)};
}

static ParspanProblem *finding_for(ParspanDiagnosis *diagnosis, const ParspanProperty *property,
                                   const ParspanWaste *loss) {
  g_autofree char *key = parspan_waste_key(loss);
  g_autofree char *both = g_strjoin(" ", property->name, key, NULL);
  ParspanProblem *finding = g_hash_table_lookup(diagnosis->by_key, both);
  if (finding)
    return finding;
  finding = g_new(ParspanProblem, 1);
  *finding = (ParspanProblem){property, g_steal_pointer(&key)};
  if (loss->row)
    set_place(finding, loss->row);
  g_hash_table_insert(diagnosis->by_key, g_steal_pointer(&both), finding);
  g_ptr_array_add(diagnosis->findings, finding);
  return finding;
}

/* Threads that wait for CPUs are late at random, which looks like the program's imbalance. */
static double confidence_in(const ParspanProperty *property, const ParspanBalance *balance,
                            const ParspanReport *report) {
  double preempted_ns = (double)report->totals.ledger.preempted_ns;
  return property->confidence * (property->part == PARSPAN_TIME_NO_CPU
                                     ? 1
                                     : 1 - preempted_ns / MAX(preempted_ns + balance->work_ns, 1));
}

static void note_worst(GHashTable *lost, const ParspanBalance *balance,
                       const ParspanReport *report) {
  GHashTableIter findings;
  ParspanProblem *finding;
  void *ns;
  g_hash_table_iter_init(&findings, lost);
  while (g_hash_table_iter_next(&findings, (void **)&finding, &ns)) {
    double severity = (double)GPOINTER_TO_SIZE(ns) / balance->total_ns;
    if (severity > finding->worst_severity) {
      finding->worst_severity = severity;
      g_free(finding->worst_process);
      finding->worst_process = parspan_part_describe(report->part);
    }
  }
}

void parspan_diagnosis_add(ParspanDiagnosis *diagnosis, const ParspanReport *report) {
  ParspanBalance balance = parspan_balance_draw(report);
  g_autoptr(GArray) losses = balance.losses;
  g_autoptr(GHashTable) lost = g_hash_table_new(NULL, NULL);
  diagnosis->processes++;
  diagnosis->threads += balance.threads;
  diagnosis->elapsed_ns = MAX(diagnosis->elapsed_ns, report->elapsed_ns);
  diagnosis->busiest_ns =
      MAX(diagnosis->busiest_ns,
          MIN((double)report->totals.ledger.busiest_ns / (double)MAX(report->work_ns, 1), 1) *
              balance.work_ns);
  diagnosis->total_ns += balance.total_ns;
  diagnosis->parts_ns[PARSPAN_TIME_WORK] += balance.work_ns;
  for (guint i = 0; i < losses->len; i++) {
    const ParspanWaste *loss = &g_array_index(losses, ParspanWaste, i);
    const ParspanProperty *property = parspan_property_of(loss);
    diagnosis->parts_ns[property->part] += loss->ns;
    if (!property->name)
      continue;
    ParspanProblem *finding = finding_for(diagnosis, property, loss);
    finding->lost_ns += loss->ns;
    finding->confidence += loss->ns * confidence_in(property, &balance, report);
    g_hash_table_insert(lost, finding,
                        GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(lost, finding)) +
                                         (gsize)MIN(loss->ns, PARSPAN_LONGEST_NS)));
  }
  note_worst(lost, &balance, report);
}

static int by_severity(const void *a, const void *b) {
  double first = (*(ParspanProblem *const *)a)->lost_ns;
  double second = (*(ParspanProblem *const *)b)->lost_ns;
  return (first < second) - (first > second);
}

static void rank_findings(ParspanDiagnosis *diagnosis) {
  guint kept = 0;
  g_hash_table_remove_all(diagnosis->by_key);
  g_ptr_array_sort(diagnosis->findings, by_severity);
  for (; kept < diagnosis->findings->len; kept++) {
    ParspanProblem *finding = diagnosis->findings->pdata[kept];
    finding->severity = finding->lost_ns / MAX(diagnosis->total_ns, 1);
    if (finding->severity < LEAST_SEVERITY)
      break;
    finding->confidence /= finding->lost_ns;
    if (finding->worst_severity < OUTLIER * finding->severity)
      g_clear_pointer(&finding->worst_process, g_free);
  }
  g_ptr_array_set_size(diagnosis->findings, (gint)kept);
}

static ParspanEfficiencies find_efficiencies(const ParspanDiagnosis *diagnosis) {
  double mean_ns =
      MAX(diagnosis->parts_ns[PARSPAN_TIME_WORK] / (double)MAX(diagnosis->threads, 1), 1);
  double busiest_ns = MAX(diagnosis->busiest_ns, mean_ns);
  double elapsed_ns = MAX(diagnosis->total_ns / (double)MAX(diagnosis->threads, 1), busiest_ns);
  const ParspanReport *report = diagnosis->report;
  double ideal_ns = (double)parspan_forecast_ideal_ns(
      report->outcome, MIN(parspan_run_threads(report->run), PARSPAN_MAX_CORES));
  ideal_ns = CLAMP(ideal_ns, busiest_ns, elapsed_ns);
  return (ParspanEfficiencies){mean_ns / busiest_ns, busiest_ns / ideal_ns, ideal_ns / elapsed_ns};
}

char *parspan_problem_describe(const ParspanProblem *finding) {
  return g_strdup_printf("%s%s%s.", finding->property->problem, finding->place ? " " : "",
                         finding->place ? finding->place : "");
}

static double share_of(const ParspanDiagnosis *diagnosis, ParspanTimePart part) {
  return diagnosis->parts_ns[part] / MAX(diagnosis->total_ns, 1);
}

/* These losses are not the program's, and so no findings, but they may hide its own. */
static void add_other_losses(const ParspanDiagnosis *diagnosis, GString *text) {
  static const char *const sentences[PARSPAN_N_TIME_PARTS] = {
      [PARSPAN_TIME_NO_CPU] =
          "went on waiting for CPUs that other programs had: `parspan variance` shows when.",
      [PARSPAN_TIME_RECORDER] = "went to the recorder.",
      [PARSPAN_TIME_UNEXPLAINED] = "was idle for no cause that the events show."};
  for (int part = PARSPAN_TIME_NO_CPU; part < PARSPAN_N_TIME_PARTS; part++) {
    double share = share_of(diagnosis, (ParspanTimePart)part);
    for (guint i = 0; i < diagnosis->findings->len; i++) {
      const ParspanProblem *finding = diagnosis->findings->pdata[i];
      share -= (int)finding->property->part == part ? finding->severity : 0;
    }
    if (share >= NOTABLE_SEVERITY)
      g_string_append_printf(text, " %s %s", parspan_figure_percent(share).text, sentences[part]);
  }
}

static char *judge(const ParspanDiagnosis *diagnosis) {
  const ParspanProblem *top = diagnosis->findings->len ? diagnosis->findings->pdata[0] : NULL;
  GString *text = g_string_new(NULL);
  g_string_printf(text, "The %s thread%s spent %s of the time on the program's work.",
                  parspan_figure_count(diagnosis->threads).text, parspan_plural(diagnosis->threads),
                  parspan_figure_percent(share_of(diagnosis, PARSPAN_TIME_WORK)).text);
  add_other_losses(diagnosis, text);
  if (top && top->severity >= NOTABLE_SEVERITY) {
    g_autofree char *problem = parspan_problem_describe(top);
    g_string_append_printf(text, " The program's worst problem loses %s. %s",
                           parspan_figure_percent(top->severity).text, problem);
  } else {
    g_string_append(text, " No one problem of the program's lost 5% in this run. That says nothing "
                          "of more cores, or of work that threads slow down in each other: "
                          "`parspan advise` and `parspan diff --threads` do.");
  }
  return g_string_free(text, FALSE);
}

void parspan_diagnosis_finish(ParspanDiagnosis *diagnosis, const ParspanReport *report,
                              char *const *source) {
  diagnosis->report = report;
  rank_findings(diagnosis);
  parspan_diagnosis_predict(diagnosis, source);
  diagnosis->pop = find_efficiencies(diagnosis);
  diagnosis->verdict = judge(diagnosis);
  if (diagnosis->threads == diagnosis->processes)
    g_ptr_array_add(
        diagnosis->warnings,
        g_strdup("With one thread in a process, none can wait for another, so imbalance, serial "
                 "code and contention do not show. Record with --threads 2 or more."));
  if (diagnosis->processes > 1)
    g_ptr_array_add(diagnosis->warnings,
                    g_strdup("Gains are those of the process with the most work, if it did not "
                             "have to wait for the others."));
  const ParspanRow *skewed = parspan_judge_skewed(report);
  g_autofree char *place = skewed ? parspan_row_describe(skewed) : NULL;
  if (skewed)
    g_ptr_array_add(
        diagnosis->warnings,
        g_strdup_printf("The gain for %s assumes that its excess is spread over many iterations. "
                        "If one has it all, no schedule helps: --threads 64 shows which.",
                        place));
  g_ptr_array_extend(diagnosis->warnings, report->warnings, (GCopyFunc)(void (*)(void))g_strdup,
                     NULL);
}
