/* The `model` analysis: its result as plain data, and its document. */
#pragma once

#include "render/document.h"
#include "verbs/model/design.h"

typedef enum {
  PARSPAN_QUANTITY_WORK,
  PARSPAN_QUANTITY_SPAN, /* of a site: its chain */
  PARSPAN_QUANTITY_LOCKED,
  PARSPAN_QUANTITY_BLOCKED,
  PARSPAN_N_QUANTITIES,
} ParspanQuantity;

/* What a site has more of in a larger run. Each is NULL unless a formula fits it closely. */
typedef struct {
  ParspanFit *instances;
  ParspanFit *iterations;
} ParspanCountFits;

/* What the runs counted, and did not time. */
typedef struct {
  GArray *sites;        /* ParspanCountFits */
  GArray *terms;        /* ParspanSummand: the leading ones of all exact counts and of the memory */
  bool has_counts;      /* some of those are not the memory's */
  ParspanFit *resident; /* in bytes; NULL if they are not known */
  ParspanFit *faults;   /* NULL unless a formula fits them closely */
  ParspanMemory *memory; /* NULL unless they grow */
} ParspanCensus;

typedef struct ParspanCurve ParspanCurve;

typedef struct {
  const ParspanCurve *curve; /* a site's */
  double share;
} ParspanAddend;

/* One quantity as a function of the parameters. It has either a fit or branches. */
struct ParspanCurve {
  ParspanQuantity quantity;
  const ParspanStudySite *site; /* NULL: the whole program */
  guint index;                  /* in the model's list */
  ParspanBasis basis;
  ParspanFit *fit;
  /* It is the greatest of these sums, each a GArray of ParspanAddend. Those of the span are paths
   * through the program, and the first is the largest run's critical path. */
  GPtrArray *branches;
  double *measured_ns; /* for each of the study's runs */
  double error;        /* relative, with each run left out of the fit that predicts it */
  bool is_noise;       /* too small, or too much like interrupts, to show growth */
  /* For a chain of what look like interrupts: it may be real, and stay this share of that work. */
  ParspanAddend at_worst;
  bool has_step; /* its smaller runs lack the time in the kernel that the largest has */
  const ParspanCountFits *count; /* of a site's work, or NULL */
};

typedef struct {
  const ParspanStudySite *site;
  double work_ns;
  double critical_ns;
} ParspanOutlookSite;

typedef enum {
  PARSPAN_TREND_UNCLEAR,
  PARSPAN_TREND_GROWS,
  PARSPAN_TREND_FALLS,
} ParspanTrend;

/* What the models say of one setting. */
typedef struct {
  ParspanSetting at;
  ParspanEstimate estimates[PARSPAN_N_QUANTITIES]; /* the program's */
  ParspanEstimate *by_curve;
  double parallelism;
  double least_parallelism;
  double most_parallelism;
  double ceiling; /* the same with locks and blocking */
  double cores;   /* that it keeps at least 80% busy */
  double least_cores;
  ParspanBasis basis;
  ParspanTrend trend; /* of the parallelism, from the largest run's */
  const GArray *path; /* the span's branch that leads there */
  GArray *sites;      /* ParspanOutlookSite, by the greater of their two shares */
  char *verdict;
  ParspanEstimate memory; /* in bytes; NaN if they are not known */
  bool has_next;
  ParspanSetting next; /* the run that would narrow the intervals most */
  double next_work_ns;
  ParspanForecast forecast; /* all zero if there is none */
} ParspanOutlook;

typedef struct {
  double value; /* of a parameter */
  ParspanEstimate *by_curve;
  double miss;
} ParspanCurveSample;

typedef struct {
  const ParspanStudy *study;
  const ParspanDesign *design;
  ParspanCensus census;
  struct {
    const char *kind; /* of the sites that are fitted as one, or NULL */
    double *work_ns;  /* theirs, in each run */
  } pool;
  ParspanFit *held; /* the time under locks, without serial code; or NULL */
  /* ParspanCurve: the program's, then each site's work and span, the weightiest site first. */
  GPtrArray *curves;
  ParspanCurve *program[PARSPAN_N_QUANTITIES]; /* the last two may be NULL */
  ParspanCurve **of_sites[2];                  /* work and span, by site */
  GArray *outlooks;                            /* ParspanOutlook */
  GPtrArray *warnings;
} ParspanModel;

/* `settings` is of ParspanSetting. The study and the design must outlive the model. */
ParspanModel *parspan_model_new(const ParspanStudy *study, const ParspanDesign *design,
                                const GArray *settings, GError **error);
void parspan_model_free(ParspanModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanModel, parspan_model_free)

/* census.c */
ParspanCensus parspan_census_fit(const ParspanStudy *study, const ParspanDesign *design);
void parspan_census_clear(ParspanCensus *counts);
/* Its iterations, or else its instances. NULL if neither grows. */
const ParspanFit *parspan_count_fits_choose(const ParspanCountFits *count);
bool parspan_count_fits_are_exact(const ParspanCountFits *count);
char *parspan_count_describe(const ParspanFit *fit, char *const *names);

/* pool.c: if work passes between sites, those of their kind without an exact count are fitted as
 * one. Each has the share of their work that it has in the largest run. */
void parspan_pool_find(ParspanModel *model);
bool parspan_pool_has(const ParspanModel *model, uint32_t site);
double parspan_pool_share_ns(const ParspanModel *model, uint32_t site, guint run);

/* step.c: `data` has the site's work or chain in each run. Returns whether it changed any. */
bool parspan_study_level_kernel(const ParspanStudy *study, uint32_t site, ParspanDatum *data);

/* curve.c */
const char *parspan_quantity_name(ParspanQuantity quantity);
void parspan_curve_free(ParspanCurve *curve);
double parspan_curve_value(const ParspanCurve *curve, const ParspanSetting *at);
/* One for each curve, in their order. The work is at least the span. */
ParspanEstimate *parspan_model_estimate(const ParspanModel *model, const ParspanSetting *at);
/* From such a list: a sum, and the greatest of several. */
ParspanEstimate parspan_branch_estimate(const GArray *branch, const ParspanEstimate *estimates);
ParspanEstimate parspan_branches_estimate(const GPtrArray *branches,
                                          const ParspanEstimate *estimates);
double parspan_branch_value(const GArray *branch, const ParspanSetting *at);
/* ParspanSummand. It holds above its sites' bends. */
GArray *parspan_branch_sum(const GArray *branch);
/* Without the terms and branches that matter in no run and no outlook. */
char *parspan_curve_describe(const ParspanCurve *curve, const ParspanModel *model);

/* paths.c: the span's branches. `settings` are where they will be asked. */
GPtrArray *parspan_model_find_paths(const ParspanModel *model, const GArray *settings);
/* outlook.c */
ParspanOutlook parspan_model_look(const ParspanModel *model, const ParspanSetting *at);
/* Three digits, or "unbounded". */
ParspanFigure parspan_figure_estimate(double ns);
ParspanFigure parspan_figure_bound(double ratio);
/* next.c: fills in the outlook's next run. */
void parspan_model_choose_next(const ParspanModel *model, ParspanOutlook *outlook);
/* grow.c: gives each outlook its forecast. `largest` is the report of the study's largest run. */
void parspan_model_forecast(ParspanModel *model, const ParspanReport *largest, uint32_t cores);
/* sweep.c: ParspanCurveSample, rising along one parameter with the others at their greatest. */
GArray *parspan_model_sweep(const ParspanModel *model, uint32_t parameter);
/* warn.c */
void parspan_model_warn(ParspanModel *model);

ParspanDocument *parspan_model_document(const ParspanModel *model);
