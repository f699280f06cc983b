/* What lost the threads' time, in order, with what each fix would gain. */
#pragma once

#include "findings/findings.h"

/* One kind's losses at one site, over all processes. It outlives their reports. */
typedef struct {
  const ParspanKind *kind;
  char *key;   /* of its site; empty if it has none */
  char *place; /* in words; NULL if it has none */
  const char *site_kind;
  char *explanation; /* or NULL */
  char *advice;
  const char *variable;
  ParspanSourceName name;
  ParspanSourceName code; /* where to make the change */
  char *source;           /* the text of that line, or NULL */
  bool is_expected;       /* by the forecast, whether or not the recorded run had it */
  bool is_unpriced;       /* it is there, but nothing shows its cost */
  bool is_moot;           /* it has no fix that would help, or another problem has the same */
  bool is_of_holder;      /* its fix was found in the rank that holds the job back */
  bool is_out_of_reach;   /* it is much of the forecast, but no what-if can express its fix */
  uint32_t n_others;      /* sites that it stands for too */
  double lost_ns;
  double severity;
  double confidence;
  char *worst_process; /* NULL unless it stands out there */
  bool is_of_rank;     /* that process's, or the late one's: */
  uint32_t rank;
  double worst_severity;
  double gain;            /* on the recorded threads; 0 if it is not known */
  double many_cores_gain; /* on `cores` */
  char *command;          /* that explores it, or NULL */
} ParspanProblem;

typedef struct {
  double load_balance;
  double serialisation;
  double transfer;
} ParspanEfficiencies;

typedef struct {
  const ParspanReport *report; /* of the process with the most work */
  uint32_t cores;
  uint32_t processes;
  uint64_t threads;
  uint64_t elapsed_ns;
  double busiest_ns; /* the most work of any one thread */
  double total_ns;
  double parts_ns[PARSPAN_N_TIME_PARTS];
  ParspanEfficiencies pop;
  GHashTable *by_key;
  GPtrArray *problems; /* by severity, once it is finished */
  GPtrArray *by_gain;  /* the same, by their gain on `cores` */
  char *verdict;
  GPtrArray *warnings;
} ParspanDiagnosis;

ParspanDiagnosis *parspan_diagnosis_new(uint32_t cores);
void parspan_diagnosis_free(ParspanDiagnosis *diagnosis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanDiagnosis, parspan_diagnosis_free)

/* Adds a process, whose request must have `watches` set. */
void parspan_diagnosis_add(ParspanDiagnosis *diagnosis, const ParspanReport *report);
/* `source` is the arguments that name the profile and its phase in a command. */
void parspan_diagnosis_finish(ParspanDiagnosis *diagnosis, const ParspanReport *report,
                              char *const *source);
/* The problem, as a sentence. */
char *parspan_problem_describe(const ParspanProblem *problem);

/* Whether its fix is worth a place on a report's first screen. */
bool parspan_problem_is_notable(const ParspanProblem *problem);
/* Gives a report the first of those as its advice. */
void parspan_report_add_advice(ParspanReport *report, const ParspanDiagnosis *diagnosis,
                               char *const *source);

/* The one that the loss belongs to, which it makes if need be. */
ParspanProblem *parspan_diagnosis_find_problem(ParspanDiagnosis *diagnosis,
                                               const ParspanWaste *loss);
/* gain.c: adds the problems that the forecast expects, and fills in the fixes and their gains. */
void parspan_diagnosis_predict(ParspanDiagnosis *diagnosis, char *const *source);
