/* How fast each thread went, over the time of the run. Its size is bounded: bins double in length
 * as the run goes on. */
#pragma once

#include "profile/vector.h"

#define PARSPAN_MOST_BINS 512U
#define PARSPAN_MOST_CELLS 32768U
#define PARSPAN_MOST_LANES 256U
#define PARSPAN_MOST_SENSORS 4096U

/* One thread in one bin. Every member is a sum. */
typedef struct {
  double cpu_ns;
  double preempted_ns;
  double work_ns;
  double sensed_ns;        /* the work that was in sensors, */
  double expected_ns;      /* and what that took at their best */
  double counted_ns;       /* the part of `sensed_ns` whose instructions were counted */
  double faults;           /* in sensors */
  double speed_test_ticks; /* of the recorder's own fixed piece of arithmetic */
  double speed_tests;
} ParspanCell;

/* Code between two events that repeats, and mostly takes as long as it did the time before. */
typedef struct {
  uint32_t site;
  uint64_t shape; /* tells apart a site's sensors, in any process of the same build */
  uint64_t count;
  uint64_t sum_ns;
} ParspanSensor;

typedef struct {
  uint64_t bin_ns;
  uint32_t most_cells;
  uint32_t n_bins;
  PARSPAN_VECTOR(uint32_t) streams; /* by lane. The last possible lane has all later threads too. */
  ParspanCell *cells;               /* [lane * n_bins + bin] */
  PARSPAN_VECTOR(ParspanSensor) sensors;
} ParspanTimeBins;

ParspanTimeBins *parspan_time_bins_new(uint32_t most_cells);
void parspan_time_bins_free(ParspanTimeBins *time_bins);
uint32_t parspan_time_bins_add_lane(ParspanTimeBins *time_bins, uint32_t stream);
/* Spreads `sums` evenly over the `length_ns` before `end_ns`. */
void parspan_time_bins_add(ParspanTimeBins *time_bins, uint32_t lane, uint64_t end_ns,
                           uint64_t length_ns, const ParspanCell *sums);

static inline void parspan_cell_add(ParspanCell *sum, const ParspanCell *more, double share) {
  for (size_t i = 0; i < sizeof *sum / sizeof(double); i++)
    ((double *)sum)[i] += ((const double *)more)[i] * share;
}
