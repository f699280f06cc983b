/* Turns a thread's sums into slowdowns. Time alone cannot tell a slower CPU from more work, so a
 * sensor's slowdown counts only where something else bears it out. */
#include "verbs/variance/variance.h"

/* Several of the scheduler's time slices, unless the run is short. */
#define STEP_NS 50000000U
#define LEAST_STEPS 16U
#define MOST_SLOWDOWN 100.0
#define LEAST_SENSED_SHARE 0.2
#define USUAL_QUANTILE 0.25
#define LEAST_SPEED_TESTS 4
#define LEAST_SPEED_TEST_SLOWDOWN 1.15
/* About what a page fault costs in a virtual machine, and the share of the added time that they
 * must explain. */
#define FAULT_NS 3000.0
#define EXPLAINED 0.3

typedef double Measure(const ParspanCell *cell);

static double off_cpu(const ParspanCell *cell) {
  bool was_kept_waiting = cell->preempted_ns > cell->cpu_ns;
  return cell->work_ns > 0 || was_kept_waiting
             ? MIN(1 + cell->preempted_ns / MAX(cell->cpu_ns, 1), MOST_SLOWDOWN)
             : 0;
}

static double on_cpu(const ParspanCell *cell) {
  return cell->expected_ns > 0 && cell->sensed_ns >= LEAST_SENSED_SHARE * cell->work_ns
             ? cell->sensed_ns / cell->expected_ns
             : 0;
}

static double speed_test(const ParspanCell *cell) {
  return cell->speed_tests >= LEAST_SPEED_TESTS ? cell->speed_test_ticks / cell->speed_tests : 0;
}

/* Plus one, so that none is not taken for no measurement. */
static double fault_cost(const ParspanCell *cell) {
  return cell->expected_ns > 0 ? 1 + cell->faults * FAULT_NS / cell->expected_ns : 0;
}

static double usual(const GArray *cells, Measure *measure) {
  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(double));
  for (guint i = 0; i < cells->len; i++) {
    double value = measure(&g_array_index(cells, ParspanCell, i));
    g_array_append_vals(values, &value, value > 0);
  }
  g_array_sort(values, parspan_ascending_double);
  return values->len ? g_array_index(values, double, (guint)(values->len * USUAL_QUANTILE)) : 0;
}

typedef struct {
  double off_cpu, on_cpu, speed_test, fault_cost;
} Usual;

static ParspanBeat judge(const ParspanCell *cell, const Usual *usually) {
  ParspanBeat beat = {.off_cpu =
                          off_cpu(cell) > 0 ? (float)MAX(off_cpu(cell) / usually->off_cpu, 1) : 0};
  if (on_cpu(cell) == 0)
    return beat;
  double slowdown = CLAMP(on_cpu(cell) / usually->on_cpu, 1, MOST_SLOWDOWN);
  double probed = usually->speed_test > 0 ? speed_test(cell) / usually->speed_test : 0;
  if (slowdown > 1 &&
      fault_cost(cell) - usually->fault_cost >= EXPLAINED * (slowdown - 1) * usually->on_cpu)
    beat.cause = PARSPAN_SLOW_PAGE_FAULTS;
  else if (2 * cell->counted_ns >= cell->sensed_ns ||
           (probed >= LEAST_SPEED_TEST_SLOWDOWN && probed - 1 >= EXPLAINED * (slowdown - 1)))
    beat.cause = PARSPAN_SLOW_ON_CPU;
  else
    beat.cause = PARSPAN_SLOW_UNCONFIRMED;
  beat.on_cpu = (float)slowdown;
  return beat;
}

ParspanTrack parspan_track_new(const ParspanTimeBins *time_bins, uint32_t lane, uint64_t run_ns,
                               bool is_crowded, double *speed_test_ticks) {
  uint32_t bins = 1;
  while (bins < time_bins->n_bins && bins * time_bins->bin_ns < MIN(STEP_NS, run_ns / LEAST_STEPS))
    bins *= 2;
  g_autoptr(GArray) cells = g_array_new(FALSE, TRUE, sizeof(ParspanCell));
  g_array_set_size(cells, (guint)MIN(run_ns / time_bins->bin_ns, time_bins->n_bins - 1) / bins + 1);
  for (uint32_t bin = 0; bin < MIN(cells->len * bins, time_bins->n_bins); bin++)
    parspan_cell_add(&g_array_index(cells, ParspanCell, bin / bins),
                     &time_bins->cells[(size_t)lane * time_bins->n_bins + bin], 1);
  Usual usually = {.off_cpu = is_crowded ? usual(cells, off_cpu) : 1,
                   .on_cpu = usual(cells, on_cpu),
                   .speed_test = usual(cells, speed_test),
                   .fault_cost = usual(cells, fault_cost)};
  ParspanTrack track = {.step_ns = bins * time_bins->bin_ns,
                        .beats = g_array_new(FALSE, TRUE, sizeof(ParspanBeat))};
  g_array_set_size(track.beats, cells->len);
  for (guint i = 0; i < cells->len; i++)
    g_array_index(track.beats, ParspanBeat, i) =
        judge(&g_array_index(cells, ParspanCell, i), &usually);
  *speed_test_ticks = usually.speed_test;
  return track;
}

void parspan_track_clear(ParspanTrack *track) {
  g_free(track->name);
  g_array_unref(track->beats);
}

void parspan_track_take_worse(ParspanTrack *track, const ParspanTrack *other) {
  g_array_set_size(track->beats, other->beats->len);
  track->step_ns = other->step_ns;
  for (guint i = 0; i < track->beats->len; i++) {
    ParspanBeat *own = &g_array_index(track->beats, ParspanBeat, i);
    ParspanBeat beat = g_array_index(other->beats, ParspanBeat, i);
    if (beat.on_cpu > own->on_cpu)
      *own = (ParspanBeat){.off_cpu = own->off_cpu, .on_cpu = beat.on_cpu, .cause = beat.cause};
    own->off_cpu = MAX(own->off_cpu, beat.off_cpu);
  }
}

ParspanBeat parspan_track_column(const ParspanVariance *variance, const ParspanTrack *track,
                                 uint32_t column) {
  double width_ns = (double)(variance->end_ns - variance->start_ns) / PARSPAN_MAP_COLUMNS;
  double from_ns = (double)variance->start_ns + column * width_ns - (double)track->origin_ns;
  double off[2] = {0};
  double on[2] = {0};
  double doubted = 0;
  ParspanBeat mean = {0};
  for (guint i = (guint)CLAMP(from_ns / (double)track->step_ns, 0, track->beats->len);
       i < track->beats->len && (double)track->step_ns * i < from_ns + width_ns; i++) {
    ParspanBeat beat = g_array_index(track->beats, ParspanBeat, i);
    off[0] += beat.off_cpu;
    off[1] += beat.off_cpu > 0;
    on[0] += beat.on_cpu;
    on[1] += beat.on_cpu > 0;
    doubted += beat.on_cpu > 0
                   ? (beat.cause == PARSPAN_SLOW_UNCONFIRMED ? 1.0F : -1.0F) * (beat.on_cpu - 1)
                   : 0;
  }
  mean.off_cpu = (float)(off[0] / MAX(off[1], 1));
  mean.on_cpu = (float)(on[0] / MAX(on[1], 1));
  mean.cause = doubted > 0 ? PARSPAN_SLOW_UNCONFIRMED : PARSPAN_SLOW_ON_CPU;
  return mean;
}
