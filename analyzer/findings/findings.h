/* The table of everything that can hold a program back, or make its figures doubtful.
 *
 * A row of the table is a kind. It shows in the graph, which its `find` tests, or in the time that
 * the threads lost, which it claims by `sources`, `sites` and `holds`, or in both. The first gives
 * a report's verdict, basis and warnings, a forecast's caveats and the limits of advice. The second
 * needs a watched read, and gives a diagnosis. */
#pragma once

#include "findings/losses.h"
#include "findings/thresholds.h"
#include "render/render.h"

/* The parts of all threads' time. */
typedef enum {
  PARSPAN_TIME_WORK,
  PARSPAN_TIME_IMBALANCE,
  PARSPAN_TIME_LIMITED_PARALLELISM,
  PARSPAN_TIME_SYNCHRONISATION,
  PARSPAN_TIME_MANAGEMENT,
  PARSPAN_TIME_NO_CPU,
  PARSPAN_TIME_RECORDER,
  PARSPAN_TIME_UNEXPLAINED,
  PARSPAN_N_TIME_PARTS
} ParspanTimePart;

/* The scenario that stands for a fix. */
typedef enum {
  PARSPAN_CURE_NONE,        /* the graph has no edge, hold or cost for it */
  PARSPAN_CURE_DIVIDE,      /* the site's own code is parallel */
  PARSPAN_CURE_DIVIDE_CODE, /* the user's function that is most of it is */
  PARSPAN_CURE_WIDEN,       /* the loop has more iterations */
  PARSPAN_CURE_RESCHEDULE,  /* a static loop is dynamic; otherwise its longest iteration is divided
                             */
  PARSPAN_CURE_SHARE,       /* no thread repeats another's work */
  PARSPAN_CURE_COARSEN,     /* it has fewer tasks, chunks or regions */
  PARSPAN_CURE_UNSHARE,     /* nobody waits for its lock, line or flag */
  PARSPAN_CURE_KEEP,        /* memory is not given back */
  PARSPAN_CURE_LIGHTEN,     /* it has half the traffic */
  PARSPAN_CURE_WAKE,        /* its sleep is gone */
  PARSPAN_CURE_BALANCE,     /* every rank has as much of it */
  PARSPAN_N_CURES
} ParspanCure;

/* Its place in a report's verdict. */
typedef enum {
  PARSPAN_VOICE_NONE,
  PARSPAN_VOICE_OPENS,    /* before the sentence on the span, which it leaves without doubts */
  PARSPAN_VOICE_REPLACES, /* in place of that sentence */
  PARSPAN_VOICE_DOUBTS,   /* after it: "It may gain much less" */
  PARSPAN_VOICE_CLOSES,
  PARSPAN_VOICE_ALONE, /* nothing else can be said */
} ParspanVoice;

typedef struct ParspanFinding ParspanFinding;

typedef struct ParspanKind { // NOLINT(clang-analyzer-optin.performance.Padding): in the order of
                             // reading
  const char *name;  /* a diagnosis's `property`; if NULL, it counts the time but lists nothing */
  const char *limit; /* the `kind` of a limit in advice, or NULL */

  /* Gives the evidence as a clause, or NULL. It may change what the finding took from this row. */
  char *(*find)(ParspanFinding *finding);
  bool is_per_site;    /* `find` is given each site that matters, the most critical first */
  bool is_of_span;     /* it is about the span, and not a limit beside it */
  bool is_last_resort; /* a limit only where there is no other, and no fix */
  ParspanVoice voice;
  ParspanBasis basis;  /* the best that the span can have with it */
  const char *warning; /* what follows the evidence in a warning; NULL: it is none */
  bool is_minor;       /* that warning changes no figure much */

  unsigned sources;                        /* ParspanWasteSource */
  unsigned sites;                          /* PARSPAN_AT() bits; 0 for any */
  bool (*holds)(const ParspanWaste *loss); /* a further condition, or NULL */
  ParspanTimePart part;
  double confidence;
  const char *problem;                        /* the place follows it, if there is one */
  char *(*explain)(const ParspanWaste *loss); /* a further sentence, or NULL */
  bool spoils_run;   /* so that it comes before all that the run seems to show */
  bool is_of_region; /* the loss of a combined construct's loop counts as its region's */
  bool is_pooled;    /* one fix may be for all its sites */

  ParspanCure cure;
  const char *advice;
} ParspanKind;

#define PARSPAN_AT(kind) (1U << PARSPAN_SITE_##kind)

/* A kind that shows in a report's graph. */
struct ParspanFinding {
  const ParspanKind *kind;
  const ParspanReport *report;
  uint32_t cores;
  const ParspanRow *row; /* these two are NULL unless it has one site */
  char *place;
  guint n_others; /* sites where it holds too */
  char *evidence;
  bool comes_first; /* it holds the program back more than its span does */
  bool is_limit;
  ParspanVoice voice;
  const char *warning;
  bool is_minor;
  const char *advice;
};

/* table.c: the ParspanFinding of a report, gravest first. */
GPtrArray *parspan_findings_new(const ParspanReport *report, uint32_t cores);
/* The first with this voice that comes first, or else the first with it, or NULL. */
const ParspanFinding *parspan_findings_voiced(const GPtrArray *findings, ParspanVoice voice);
/* The evidence as a sentence, and then `more`, which may be empty. */
char *parspan_finding_describe(const ParspanFinding *finding, const char *more);
void parspan_finding_set_site(ParspanFinding *finding, const ParspanRow *row);
/* The first that claims the loss. There always is one. */
const ParspanKind *parspan_kind_of(const ParspanWaste *loss);
/* The row whose line a loss is shown at. */
const ParspanRow *parspan_waste_shown_row(const ParspanWaste *loss);
/* Gives it its kind, and the row that this counts it at. */
void parspan_waste_settle(ParspanWaste *loss);
bool parspan_row_matters(const ParspanReport *report, const ParspanRow *row);

/* Each family's rows are in the file of its name. They end with one that has no `find` and no
 * `sources`. */
extern const ParspanKind parspan_resources_kinds[], parspan_locks_kinds[], parspan_ranks_kinds[],
    parspan_waits_kinds[], parspan_span_kinds[], parspan_teams_kinds[], parspan_grain_kinds[],
    parspan_idle_kinds[], parspan_machine_kinds[];

/* locks.c: turns at a lock outlast the span, more by their own time than by serial code. */
bool parspan_report_is_lock_bound(const ParspanReport *report);
const char *parspan_kind_advice(const ParspanKind *kind, const ParspanRow *row);
/* ranks.c: a rank's loss to unequal work, on this many cores; or with 0, one thread's in the
 * recorded run. It has no row unless the report is of a whole job. */
ParspanWaste parspan_report_find_imbalance(const ParspanReport *report, uint32_t cores);
/* waits.c: whether the critical path blocks for at least this share of its time. */
bool parspan_report_blocks(const ParspanReport *report, double share);
/* resources.c: the row of the line where threads spin most, or NULL if they hardly do. */
const ParspanRow *parspan_report_find_spin(const ParspanReport *report);
/* span.c: the site whose span is as it is only because of how this run divided it, or NULL. */
const ParspanRow *parspan_report_find_cap(const ParspanReport *report);
/* The command that records the program without that cap, or NULL. */
char *parspan_report_lift_cap(const ParspanReport *report);
bool parspan_report_saw_runtime(const ParspanReport *report);
/* teams.c: where the program starts threads of its own whose number holds it back, or NULL. */
const ParspanRow *parspan_report_find_pool(const ParspanReport *report);
const char *parspan_pool_advice(const ParspanReport *report);
/* idle.c: the slowest thread's share of a static loop, over the mean. */
double parspan_row_skew(const ParspanRow *row);
/* Whether its iterations differ enough for another schedule to pay. */
bool parspan_row_is_uneven(const ParspanRow *row);
bool parspan_row_is_skewed(const ParspanReport *report, const ParspanRow *row);
/* What that share took beyond another's. At worst it is one iteration, which no schedule divides.
 */
double parspan_row_excess_ns(const ParspanRow *row);
/* A loop's chunks or iterations in one of its instances, as far as they are known. */
double parspan_row_parts(const ParspanRow *row);
/* What a dynamic schedule for the loop at this site would gain at worst. */
char *parspan_schedule_caveat(const ParspanReport *report, uint32_t site);

/* verdict.c: adds the basis, the verdict and the table's warnings to a finished report, once. It
 * gives back `report`, which may be NULL. */
ParspanReport *parspan_report_judge(ParspanReport *report);
/* Gives a judged report its forecast, with which its verdict then opens. */
void parspan_report_add_forecast(ParspanReport *report, uint32_t cores);

/* caveats.c: the gravest reason why the program may gain much less than its span allows, as a
 * clause, or NULL. */
char *parspan_report_doubt(const ParspanReport *report);
/* The sentence for a program that has nothing to fix. */
char *parspan_advice_describe_none(uint32_t cores);
/* Adds what any forecast from this report leaves out. */
void parspan_forecast_warn(const ParspanReport *report, GPtrArray *warnings);
/* The command that gives these changes, or NULL, to a verb. `source` names the profile. */
char *parspan_changes_command(const char *verb, char *const *source, const GArray *changes);
