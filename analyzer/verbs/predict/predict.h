/* The `predict` analysis: time against cores, from one profile or from several. */
#pragma once

#include "profiles/report.h"
#include "render/document.h"
#include "whatif/inflation.h"

typedef struct {
  ParspanForecast forecast;
  bool is_ceiling; /* no profile shows how the work grows on this many cores */
} ParspanPoint;

/* A profile's own time, against the prediction for the cores that it had. */
typedef struct {
  char *profile;
  uint32_t cores;
  bool shares_cpus; /* it had more threads than CPUs, and no prediction is for such a run */
  bool was_busy;    /* other programs took its CPUs */
  uint64_t predicted_ns;
  uint64_t measured_ns; /* without the recorder */
  uint64_t elapsed_ns;
  uint64_t work_ns;
} ParspanCheckedRun;

typedef struct {
  const ParspanRow *row;
  double inflation; /* from the fewest threads that were measured to the most */
  bool is_saturating;
} ParspanGrowth;

typedef struct {
  ParspanReport *report; /* of the profile with the most threads, whose graph is simulated */
  const char *profile;
  GArray *inflation;     /* ParspanInflationRun */
  uint32_t least_detail; /* the threads of the profile that had fewest, */
  uint64_t one_core_ns;  /* which knows this best */
  uint32_t fewest_threads;
  uint32_t most_threads;
  GArray *checks;  /* ParspanCheckedRun */
  GArray *points;  /* ParspanPoint, in the order asked for */
  GArray *growths; /* ParspanGrowth, by work added */
  char *verdict;
  GPtrArray *warnings;
} ParspanPrediction;

ParspanPrediction *parspan_prediction_new(void);
void parspan_prediction_free(ParspanPrediction *prediction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanPrediction, parspan_prediction_free)

/* Takes ownership of `report`. Fails if it is of another program than those before. */
gboolean parspan_prediction_add(ParspanPrediction *prediction, const char *profile,
                                ParspanReport *report, GError **error);
/* `cores` is a list of uint32_t that is not empty. */
void parspan_prediction_finish(ParspanPrediction *prediction, const GArray *cores);

/* NAN if the two times cannot be compared. */
static inline double parspan_check_error(const ParspanCheckedRun *check) {
  if (check->shares_cpus)
    return NAN;
  return check->measured_ns ? (double)check->predicted_ns / (double)check->measured_ns - 1 : 0;
}

ParspanDocument *parspan_prediction_document(const ParspanPrediction *prediction);
