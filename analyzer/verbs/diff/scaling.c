/* The cores' time P T is work, overhead, lock waiting and the rest, which is idleness. Against a
 * base, the ideal speed-up less the real one is P / P0 - T0 / T = (P T - P0 T0) / (P0 T), so what
 * each part added, over P0 T, is the speed-up that it cost. */
#include "verbs/diff/diff.h"

const char *parspan_loss_name(ParspanLoss loss) {
  static const char *const names[] = {"inflation", "idleness", "overhead", "lock_waiting"};
  return names[loss];
}

/* Threads that outnumber the CPUs can wait for longer than the CPUs stood idle. */
static void divide_time(ParspanScalingRow *row, const ParspanSubject *program) {
  double *parts_ns = row->parts_ns;
  parts_ns[PARSPAN_LOSS_INFLATION] = parspan_subject_value(program, PARSPAN_METRIC_WORK);
  parts_ns[PARSPAN_LOSS_OVERHEAD] = parspan_subject_value(program, PARSPAN_METRIC_OVERHEAD);
  double rest_ns = row->cores * row->elapsed_ns - parts_ns[PARSPAN_LOSS_INFLATION] -
                   parts_ns[PARSPAN_LOSS_OVERHEAD];
  parts_ns[PARSPAN_LOSS_LOCK_WAITING] =
      MIN(parspan_subject_value(program, PARSPAN_METRIC_LOCK_WAIT), MAX(rest_ns, 0));
  parts_ns[PARSPAN_LOSS_IDLENESS] = rest_ns - parts_ns[PARSPAN_LOSS_LOCK_WAITING];
}

void parspan_diff_add_scaling(ParspanDiff *diff, const ParspanMeasure *measure) {
  const ParspanReport *report = measure->report;
  uint32_t cores = parspan_outcome_cores(report->outcome);
  ParspanScalingRow row = {
      .profile = g_strdup(measure->profile),
      .threads = MAX(MAX(report->part->launch_threads, report->totals.largest_team), cores),
      .cores = cores,
      .elapsed_ns = MAX(parspan_subject_value(measure->program, PARSPAN_METRIC_ELAPSED), 1)};
  divide_time(&row, measure->program);
  const ParspanScalingRow *base =
      diff->scaling->len ? &g_array_index(diff->scaling, ParspanScalingRow, 0) : &row;
  row.speedup = base->elapsed_ns / row.elapsed_ns;
  row.ideal = (double)row.cores / base->cores;
  for (int i = 0; i < PARSPAN_N_LOSSES; i++)
    row.losses[i] = (row.parts_ns[i] - base->parts_ns[i]) / (base->cores * row.elapsed_ns);
  g_array_append_val(diff->scaling, row);
}
