/* What lost the threads' time, in order, with what each fix would gain. */
#pragma once

#include "findings/findings.h"

/* One kind's losses at one site, over all processes. It outlives their reports. */
typedef struct {
  const ParspanKind *kind;
  char *key;   /* of its site; empty if it has none */
  char *place; /* in words; NULL if it has none */
  const char *site_kind;
  const char *advice;
  ParspanSourceName name;
  double lost_ns;
  double severity;
  double confidence;
  char *worst_process;  /* NULL unless it stands out there */
  ParspanJob worst_job; /* its rank and size, likewise */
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

/* gain.c: fills in the gains and the commands. */
void parspan_diagnosis_predict(ParspanDiagnosis *diagnosis, char *const *source);
char *parspan_waste_key(const ParspanWaste *loss);
