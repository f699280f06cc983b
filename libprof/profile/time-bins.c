#include "profile/time-bins.h"

#include <string.h>

#define FIRST_BIN_NS (UINT64_C(1) << 22)
#define LEAST_BINS 8U

ParspanTimeBins *parspan_time_bins_new(uint32_t most_cells) {
  ParspanTimeBins *time_bins = g_new(ParspanTimeBins, 1);
  *time_bins = (ParspanTimeBins){
      .bin_ns = FIRST_BIN_NS, .most_cells = most_cells, .n_bins = PARSPAN_MOST_BINS};
  return time_bins;
}

void parspan_time_bins_free(ParspanTimeBins *time_bins) {
  g_free(time_bins->streams.at);
  g_free(time_bins->cells);
  g_free(time_bins->sensors.at);
  g_free(time_bins);
}

static void double_bins(ParspanTimeBins *time_bins, uint32_t n_bins) {
  ParspanCell *cells = g_new0(ParspanCell, (size_t)time_bins->streams.count * n_bins);
  for (size_t lane = 0; lane < time_bins->streams.count; lane++)
    for (size_t bin = 0; bin < time_bins->n_bins; bin++)
      parspan_cell_add(&cells[lane * n_bins + bin / 2],
                       &time_bins->cells[lane * time_bins->n_bins + bin], 1);
  g_free(time_bins->cells);
  time_bins->cells = cells;
  time_bins->n_bins = n_bins;
  time_bins->bin_ns *= 2;
}

uint32_t parspan_time_bins_add_lane(ParspanTimeBins *time_bins, uint32_t stream) {
  uint32_t lane = time_bins->streams.count;
  if (lane == PARSPAN_MOST_LANES)
    return lane - 1;
  while (time_bins->n_bins > LEAST_BINS && (lane + 1) * time_bins->n_bins > time_bins->most_cells)
    double_bins(time_bins, time_bins->n_bins / 2);
  time_bins->cells = g_renew(ParspanCell, time_bins->cells, (size_t)(lane + 1) * time_bins->n_bins);
  memset(time_bins->cells + (size_t)lane * time_bins->n_bins, 0,
         time_bins->n_bins * sizeof *time_bins->cells);
  return PARSPAN_VECTOR_PUSH(time_bins->streams, stream);
}

void parspan_time_bins_add(ParspanTimeBins *time_bins, uint32_t lane, uint64_t end_ns,
                           uint64_t length_ns, const ParspanCell *sums) {
  while (end_ns / time_bins->n_bins >= time_bins->bin_ns)
    double_bins(time_bins, time_bins->n_bins);
  ParspanCell *cells = time_bins->cells + (size_t)lane * time_bins->n_bins;
  length_ns = MIN(length_ns, end_ns);
  uint64_t last = end_ns / time_bins->bin_ns;
  if (end_ns - length_ns >= last * time_bins->bin_ns) {
    parspan_cell_add(&cells[last], sums, 1);
    return;
  }
  for (uint64_t start_ns = end_ns - length_ns, bin = start_ns / time_bins->bin_ns; bin <= last;
       bin++) {
    uint64_t inside_ns =
        MIN(end_ns, (bin + 1) * time_bins->bin_ns) - MAX(start_ns, bin * time_bins->bin_ns);
    parspan_cell_add(&cells[bin], sums, (double)inside_ns / (double)length_ns);
  }
}
