/* The parameters of an experiment, and what its runs measured. It outlives their profiles. */
#pragma once

#include "profiles/report.h"
#include "verbs/model/formula.h"
#include "whatif/match.h"

/* The parameter that sets the number of threads. */
#define PARSPAN_THREADS_PARAMETER "threads"

typedef struct {
  char *name;
  GArray *values;   /* double, rising */
  GPtrArray *words; /* the same as they were typed, which is how the program gets them */
} ParspanParameter;

typedef struct {
  char *description; /* "the task at file.c:12" */
  char *file;
  uint32_t line;
  char *function;
  const char *kind;
  bool is_serial;
  bool is_recursive;        /* a task of it made another, in some run */
  ParspanBasis basis;       /* of its own strands, in the least trustworthy run */
  const char *module;       /* interned: the latest that had it, or NULL */
  ParspanLandmark landmark; /* in that one */
} ParspanStudySite;

/* A site's own strands in one run. */
typedef struct {
  double count;
  double work_ns;
  double chain_ns;     /* the most of them that any one path has */
  double critical_ns;  /* what the critical path has */
  double noise_ns;     /* of the chain, in strands that look like interrupts */
  GArray *through;     /* double, by site: the longest path that has that chain; or NULL */
  double iterations;   /* of its loops; 0 if it has none, and NaN if they are not known */
  double kernel_ns;    /* of the work */
  double bytes;        /* that the program touches while it runs; 0 if that is not known */
  bool has_found_loop; /* that only samples show */
} ParspanReading;

typedef struct {
  ParspanSetting at;
  uint32_t take; /* 0, or 1 where a setting is run again */
} ParspanTake;

typedef struct {
  ParspanTake take;
  char *failure; /* NULL unless it failed, and then the rest is zero */
  double work_ns;
  double span_ns;
  double locked_ns;  /* the least time that the locks allow */
  double blocked_ns; /* what blocking adds to the span */
  double held_ns;    /* in which parallel code takes turns */
  double elapsed_ns;
  double resident_bytes; /* 0 if they are not known */
  double page_faults;    /* likewise */
  ParspanBasis basis;
  GArray *readings; /* ParspanReading, by site; it may lack the last */
  char *doubt;      /* the gravest reason why it gains less than its parallelism, or NULL */
  GPtrArray *warnings;
} ParspanObservation;

typedef struct {
  GStrv command; /* with its {NAME}s */
  uint32_t repeat;
  double cache_bytes; /* that one core reaches, where the runs were made */
  uint32_t n_parameters;
  ParspanParameter parameters[PARSPAN_MAX_PARAMETERS];
  char *names[PARSPAN_MAX_PARAMETERS + 1]; /* theirs */
  GPtrArray *sites;                        /* ParspanStudySite */
  GHashTable *site_numbers;                /* by each identity that it has had, plus 1 */
  GPtrArray *runs;                         /* ParspanObservation */
  GPtrArray *failures;                     /* likewise */
} ParspanStudy;

ParspanStudy *parspan_study_new(void);
void parspan_study_free(ParspanStudy *study);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanStudy, parspan_study_free)

ParspanParameter *parspan_study_add_parameter(ParspanStudy *study, const char *name);
/* Its index, or -1. */
int parspan_study_find_parameter(const ParspanStudy *study, const char *name);
/* Keeps the values in order, and each only once. */
void parspan_parameter_add_value(ParspanParameter *parameter, double value, const char *word);
/* As it was typed, or NULL if it is none of the values. */
const char *parspan_parameter_word(const ParspanParameter *parameter, double value);

static inline double parspan_parameter_value(const ParspanParameter *parameter, guint level) {
  return g_array_index(parameter->values, double, level);
}

/* Every parameter at its least value, or at its greatest. */
ParspanSetting parspan_study_corner(const ParspanStudy *study, bool is_top);
/* "n=8,m=20" */
char *parspan_study_describe(const ParspanStudy *study, const ParspanSetting *at);

/* The number of the site with this identity. A new one is zeroed. */
uint32_t parspan_study_site(ParspanStudy *study, const char *identity);
/* Takes ownership of `failure`, which may be NULL. */
ParspanObservation *parspan_study_add(ParspanStudy *study, const ParspanTake *take, char *failure);
/* The run that did not fail, or NULL. */
const ParspanObservation *parspan_study_find(const ParspanStudy *study, const ParspanTake *take);
bool parspan_study_has_tried(const ParspanStudy *study, const ParspanTake *take);
/* The run with the most work. There must be one. */
const ParspanObservation *parspan_study_largest(const ParspanStudy *study);
guint parspan_study_largest_index(const ParspanStudy *study);

/* For writing. It lasts until a later site's is asked for. */
ParspanReading *parspan_observation_reading(ParspanObservation *run, uint32_t site);
/* All zero where the site did not run. */
const ParspanReading *parspan_observation_read(const ParspanObservation *run, uint32_t site);

/* observe.c */
void parspan_study_observe(ParspanStudy *study, const ParspanTake *take,
                           const ParspanReport *report);
/* For each site of an observed run, the study's number for it, or PARSPAN_NO_MATCH. */
uint32_t *parspan_study_number_sites(const ParspanStudy *study, const ParspanReport *report);

/* extrap.c: the measurements in Extra-P's formats. */
#define PARSPAN_EXTRAP_TEXT_PARAMETERS 4 /* its reader takes no more */
char *parspan_study_to_extrap_text(const ParspanStudy *study);
char *parspan_study_to_extrap_lines(const ParspanStudy *study);
