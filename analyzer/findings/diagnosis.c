/* Sums each process's losses by kind and site. */
#include "findings/diagnosis.h"

#include "profiles/order.h"

#include <math.h>

static void problem_free(void *data) {
  ParspanProblem *problem = data;
  g_free(problem->key);
  g_free(problem->place);
  g_free(problem->explanation);
  g_free(problem->advice);
  g_free(problem->source);
  parspan_source_name_clear(&problem->code);
  parspan_source_name_clear(&problem->name);
  g_free(problem->worst_process);
  g_free(problem->command);
  g_free(problem);
}

ParspanDiagnosis *parspan_diagnosis_new(uint32_t cores) {
  ParspanDiagnosis *diagnosis = g_new(ParspanDiagnosis, 1);
  *diagnosis =
      (ParspanDiagnosis){.cores = cores,
                         .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .by_gain = g_ptr_array_new(),
                         .problems = g_ptr_array_new_with_free_func(problem_free),
                         .warnings = g_ptr_array_new_with_free_func(g_free)};
  return diagnosis;
}

void parspan_diagnosis_free(ParspanDiagnosis *diagnosis) {
  g_hash_table_unref(diagnosis->by_key);
  g_ptr_array_unref(diagnosis->problems);
  g_ptr_array_unref(diagnosis->by_gain);
  g_ptr_array_unref(diagnosis->warnings);
  g_free(diagnosis->verdict);
  g_free(diagnosis);
}

static char *key_of(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  if (!row || parspan_row_is_sampled(row) || loss->source == PARSPAN_WASTE_RANKS)
    return row ? parspan_row_describe(row) : g_strdup("");
  return parspan_sites_identify(loss->report->sites,
                                (uint32_t)(row - loss->report->outcome->all_rows));
}

/* Serial code has the line of what it leads to. */
static void set_place(ParspanProblem *problem, const ParspanRow *row) {
  const ParspanSourceName *name = &(row->before ? row->before : row->site)->name;
  problem->place = parspan_row_describe(row);
  problem->site_kind = row->stall ? NULL : parspan_row_kind_name(row);
  problem->variable = row->stall ? g_intern_string(row->stall->variable) : NULL;
  problem->name = (ParspanSourceName){
      .file = g_strdup(name->file), .line = name->line, .function = g_strdup(name->function)};
}

ParspanProblem *parspan_diagnosis_find_problem(ParspanDiagnosis *diagnosis,
                                               const ParspanWaste *loss) {
  const ParspanKind *kind = parspan_kind_of(loss);
  g_autofree char *key = key_of(loss);
  g_autofree char *both = g_strjoin(" ", kind->name, key, NULL);
  ParspanProblem *problem = g_hash_table_lookup(diagnosis->by_key, both);
  if (problem)
    return problem;
  problem = g_new(ParspanProblem, 1);
  *problem = (ParspanProblem){.kind = kind,
                              .key = g_steal_pointer(&key),
                              .advice = g_strdup(parspan_kind_advice(kind, loss->row)),
                              .explanation = kind->explain ? kind->explain(loss) : NULL};
  if (loss->row)
    set_place(problem, parspan_waste_shown_row(loss));
  if (loss->row && loss->source == PARSPAN_WASTE_RANKS) {
    const ParspanSourceName *name = &loss->row->site->name;
    if (!name->line) {
      g_free(problem->place);
      problem->place = g_strdup(name->function ? name->function : "its code");
    }
    problem->site_kind = NULL;
    problem->is_of_rank = true;
    problem->rank = parspan_report_order(loss->report)->late.rank;
  }
  g_hash_table_insert(diagnosis->by_key, g_steal_pointer(&both), problem);
  g_ptr_array_add(diagnosis->problems, problem);
  return problem;
}

/* Threads that wait for CPUs are late at random, which looks like the program's imbalance. */
static double confidence_in(const ParspanKind *kind, const ParspanBalance *balance,
                            const ParspanReport *report) {
  double preempted_ns = (double)report->totals.idleness.preempted_ns;
  return kind->confidence * (kind->part == PARSPAN_TIME_NO_CPU
                                 ? 1
                                 : 1 - preempted_ns / MAX(preempted_ns + balance->work_ns, 1));
}

static void note_worst(GHashTable *lost, const ParspanBalance *balance,
                       const ParspanReport *report) {
  GHashTableIter problems;
  ParspanProblem *problem;
  void *ns;
  g_hash_table_iter_init(&problems, lost);
  while (g_hash_table_iter_next(&problems, (void **)&problem, &ns)) {
    double severity = (double)GPOINTER_TO_SIZE(ns) / balance->total_ns;
    if (severity > problem->worst_severity) {
      problem->worst_severity = severity;
      g_free(problem->worst_process);
      problem->worst_process = parspan_part_describe(report->part);
      problem->is_of_rank = report->part->job.size > 1;
      problem->rank = report->part->job.rank;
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
          MIN((double)report->totals.idleness.busiest_ns / (double)MAX(report->work_ns, 1), 1) *
              balance.work_ns);
  diagnosis->total_ns += balance.total_ns;
  diagnosis->parts_ns[PARSPAN_TIME_WORK] += balance.work_ns;
  for (guint i = 0; i < losses->len; i++) {
    const ParspanWaste *loss = &g_array_index(losses, ParspanWaste, i);
    const ParspanKind *kind = parspan_kind_of(loss);
    diagnosis->parts_ns[kind->part] += loss->ns;
    if (!kind->name)
      continue;
    ParspanProblem *problem = parspan_diagnosis_find_problem(diagnosis, loss);
    problem->lost_ns += loss->ns;
    problem->confidence += loss->ns * confidence_in(kind, &balance, report);
    g_hash_table_insert(lost, problem,
                        GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(lost, problem)) +
                                         (gsize)MIN(loss->ns, PARSPAN_LONGEST_NS)));
  }
  note_worst(lost, &balance, report);
}

/* Takes up to `most_ns` from the waits in MPI, and gives it to another part of the time. */
static double move_mpi_waits(ParspanDiagnosis *diagnosis, double most_ns, ParspanTimePart part) {
  double waits_ns = 0;
  for (guint i = 0; i < diagnosis->problems->len; i++) {
    const ParspanProblem *problem = diagnosis->problems->pdata[i];
    waits_ns += problem->kind->sites == PARSPAN_AT(MPI) ? problem->lost_ns : 0;
  }
  double moved_ns = MIN(waits_ns, most_ns);
  double left = 1 - moved_ns / MAX(waits_ns, 1);
  for (guint i = 0; i < diagnosis->problems->len; i++) {
    ParspanProblem *problem = diagnosis->problems->pdata[i];
    if (problem->kind->sites != PARSPAN_AT(MPI))
      continue;
    problem->lost_ns *= left;
    problem->confidence *= left;
    problem->worst_severity *= left;
  }
  diagnosis->parts_ns[PARSPAN_TIME_SYNCHRONISATION] -= moved_ns;
  diagnosis->parts_ns[part] += moved_ns;
  return moved_ns;
}

/* Waiting in MPI is blamed first on unequal work, and then on ranks that waited for a CPU, each of
 * which may hold up all the others. */
static void blame_late_ranks(ParspanDiagnosis *diagnosis) {
  ParspanWaste loss = parspan_report_find_imbalance(diagnosis->report, 0);
  if (!loss.row || !diagnosis->processes)
    return;
  ParspanProblem *problem = parspan_diagnosis_find_problem(diagnosis, &loss);
  problem->lost_ns =
      move_mpi_waits(diagnosis, loss.ns * (double)diagnosis->threads, PARSPAN_TIME_IMBALANCE);
  problem->confidence = problem->lost_ns * problem->kind->confidence;
  move_mpi_waits(diagnosis, diagnosis->parts_ns[PARSPAN_TIME_NO_CPU] * (diagnosis->processes - 1),
                 PARSPAN_TIME_NO_CPU);
}

static int by_severity(const void *a, const void *b) {
  double first = (*(ParspanProblem *const *)a)->lost_ns;
  double second = (*(ParspanProblem *const *)b)->lost_ns;
  return (first < second) - (first > second);
}

static void weigh_problems(ParspanDiagnosis *diagnosis) {
  g_ptr_array_sort(diagnosis->problems, by_severity);
  for (guint i = 0; i < diagnosis->problems->len; i++) {
    ParspanProblem *problem = diagnosis->problems->pdata[i];
    problem->severity = problem->lost_ns / MAX(diagnosis->total_ns, 1);
    problem->confidence /= MAX(problem->lost_ns, 1);
    if (problem->worst_process && problem->worst_severity < PARSPAN_OUTLIER * problem->severity) {
      g_clear_pointer(&problem->worst_process, g_free);
      problem->is_of_rank = false;
    }
  }
}

/* A fix with no forecast counts by its gain in the recorded run, unless only that run's machine was
 * short of CPUs. Rival pools come first, since they spoil the run's other figures. */
static double expected_gain(const ParspanProblem *problem) {
  if (problem->kind->spoils_run && problem->severity >= PARSPAN_NOTABLE_SHARE)
    return INFINITY;
  if (problem->is_moot || problem->kind->part == PARSPAN_TIME_NO_CPU)
    return 1;
  return problem->many_cores_gain > 0 ? problem->many_cores_gain : MAX(problem->gain, 1);
}

bool parspan_problem_is_notable(const ParspanProblem *problem) {
  return problem->is_unpriced || problem->is_out_of_reach ||
         expected_gain(problem) >= PARSPAN_LEAST_GAIN;
}

static int by_gain(const void *a, const void *b) {
  const ParspanProblem *first = *(ParspanProblem *const *)a;
  const ParspanProblem *second = *(ParspanProblem *const *)b;
  int order = parspan_problem_is_notable(second) - parspan_problem_is_notable(first);
  return order ? order
               : parspan_ascending_double(&(double){expected_gain(second)},
                                          &(double){expected_gain(first)});
}

static void rank_problems(ParspanDiagnosis *diagnosis) {
  g_hash_table_remove_all(diagnosis->by_key);
  for (guint i = diagnosis->problems->len; i-- > 0;) {
    const ParspanProblem *problem = diagnosis->problems->pdata[i];
    if (problem->severity < PARSPAN_LEAST_SEVERITY &&
        !(problem->is_expected && parspan_problem_is_notable(problem)))
      g_ptr_array_remove_index(diagnosis->problems, i);
  }
  g_ptr_array_extend(diagnosis->by_gain, diagnosis->problems, NULL, NULL);
  g_ptr_array_sort(diagnosis->by_gain, by_gain);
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
  return (ParspanEfficiencies){.load_balance = mean_ns / busiest_ns,
                               .serialisation = busiest_ns / ideal_ns,
                               .transfer = ideal_ns / elapsed_ns};
}

char *parspan_problem_describe(const ParspanProblem *problem) {
  GString *text = g_string_new(problem->kind->problem);
  if (problem->place)
    g_string_append_printf(text, " %s", problem->place);
  if (problem->is_of_holder)
    g_string_append_printf(text, " on rank %u", problem->rank);
  if (problem->n_others)
    g_string_append_printf(text, ", and in %u more like it", problem->n_others);
  g_string_append_printf(text, ".%s%s", problem->explanation ? " " : "",
                         problem->explanation ? problem->explanation : "");
  return g_string_free(text, FALSE);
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
    for (guint i = 0; i < diagnosis->problems->len; i++) {
      const ParspanProblem *problem = diagnosis->problems->pdata[i];
      share -= (int)problem->kind->part == part ? problem->severity : 0;
    }
    if (share >= PARSPAN_NOTABLE_SEVERITY)
      g_string_append_printf(text, " %s %s", parspan_figure_percent(share).text, sentences[part]);
  }
}

static char *judge(const ParspanDiagnosis *diagnosis) {
  const ParspanProblem *top = diagnosis->problems->len ? diagnosis->problems->pdata[0] : NULL;
  GString *text = g_string_new(NULL);
  g_string_printf(text, "The %s thread%s spent %s of the time on the program's work.",
                  parspan_figure_count(diagnosis->threads).text, parspan_plural(diagnosis->threads),
                  parspan_figure_percent(share_of(diagnosis, PARSPAN_TIME_WORK)).text);
  add_other_losses(diagnosis, text);
  if (top && top->severity >= PARSPAN_NOTABLE_SEVERITY) {
    g_autofree char *sentence = parspan_problem_describe(top);
    g_string_append_printf(text, " The program's worst problem loses %s. %s",
                           parspan_figure_percent(top->severity).text, sentence);
  } else {
    g_string_append(text, " No one problem of the program's lost 5% in this run. The findings' "
                          "gains say what would on more cores.");
  }
  return g_string_free(text, FALSE);
}

void parspan_diagnosis_finish(ParspanDiagnosis *diagnosis, const ParspanReport *report,
                              char *const *source) {
  diagnosis->report = report;
  blame_late_ranks(diagnosis);
  weigh_problems(diagnosis);
  parspan_diagnosis_predict(diagnosis, source);
  rank_problems(diagnosis);
  if (!diagnosis->processes) /* the read was not watched */
    return;
  diagnosis->pop = find_efficiencies(diagnosis);
  diagnosis->verdict = judge(diagnosis);
  if (diagnosis->threads == diagnosis->processes)
    g_ptr_array_add(
        diagnosis->warnings,
        g_strdup("With one thread in a process, none can wait for another, so imbalance, serial "
                 "code and contention do not show. Record with --threads 2 or more."));
  if (diagnosis->processes > 1 && !report->outcome->job)
    g_ptr_array_add(diagnosis->warnings,
                    g_strdup("Gains are those of the process with the most work, if it did not "
                             "have to wait for the others."));
  g_ptr_array_extend(diagnosis->warnings, report->warnings, (GCopyFunc)(void (*)(void))g_strdup,
                     NULL);
}

void parspan_report_add_advice(ParspanReport *report, const ParspanDiagnosis *diagnosis,
                               char *const *source) {
  const ParspanProblem *first = diagnosis->by_gain->len ? diagnosis->by_gain->pdata[0] : NULL;
  if (report->next_command) {
    report->advice = g_strdup("Record it with more threads.");
    report->advice_command = g_strdup(report->next_command);
  } else if (first && parspan_problem_is_notable(first)) {
    g_autofree char *sentence = parspan_problem_describe(first);
    report->advice = g_strjoin(" ", sentence, first->advice, NULL);
    report->advice_command = first->command ? g_strdup(first->command)
                                            : parspan_changes_command("diagnose", source, NULL);
  } else {
    report->advice = parspan_report_find_pool(report)
                         ? g_strdup(parspan_pool_advice(report))
                         : parspan_advice_describe_none(diagnosis->cores);
    report->advice_command = parspan_changes_command("predict", source, NULL);
  }
}
