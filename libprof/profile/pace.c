#include "profile/pace.h"

#include <string.h>

#define FIRST_BIN_NS (UINT64_C(1) << 22)
#define LEAST_BINS 8U

ParspanPace *parspan_pace_new(uint32_t most_cells) {
  ParspanPace *pace = g_new(ParspanPace, 1);
  *pace = (ParspanPace){FIRST_BIN_NS, most_cells, PARSPAN_MOST_BINS};
  return pace;
}

void parspan_pace_free(ParspanPace *pace) {
  g_free(pace->streams.at);
  g_free(pace->cells);
  g_free(pace->sensors.at);
  g_free(pace);
}

static void double_bins(ParspanPace *pace, uint32_t n_bins) {
  ParspanCell *cells = g_new0(ParspanCell, (size_t)pace->streams.count * n_bins);
  for (size_t lane = 0; lane < pace->streams.count; lane++)
    for (size_t bin = 0; bin < pace->n_bins; bin++)
      parspan_cell_add(&cells[lane * n_bins + bin / 2], &pace->cells[lane * pace->n_bins + bin], 1);
  g_free(pace->cells);
  pace->cells = cells;
  pace->n_bins = n_bins;
  pace->bin_ns *= 2;
}

uint32_t parspan_pace_add_lane(ParspanPace *pace, uint32_t stream) {
  uint32_t lane = pace->streams.count;
  if (lane == PARSPAN_MOST_LANES)
    return lane - 1;
  while (pace->n_bins > LEAST_BINS && (lane + 1) * pace->n_bins > pace->most_cells)
    double_bins(pace, pace->n_bins / 2);
  pace->cells = g_renew(ParspanCell, pace->cells, (size_t)(lane + 1) * pace->n_bins);
  memset(pace->cells + (size_t)lane * pace->n_bins, 0, pace->n_bins * sizeof *pace->cells);
  return PARSPAN_VECTOR_PUSH(pace->streams, stream);
}

void parspan_pace_add(ParspanPace *pace, uint32_t lane, uint64_t end_ns, uint64_t length_ns,
                      const ParspanCell *sums) {
  while (end_ns / pace->n_bins >= pace->bin_ns)
    double_bins(pace, pace->n_bins);
  ParspanCell *cells = pace->cells + (size_t)lane * pace->n_bins;
  length_ns = MIN(length_ns, end_ns);
  uint64_t last = end_ns / pace->bin_ns;
  if (end_ns - length_ns >= last * pace->bin_ns) {
    parspan_cell_add(&cells[last], sums, 1);
    return;
  }
  for (uint64_t start_ns = end_ns - length_ns, bin = start_ns / pace->bin_ns; bin <= last; bin++) {
    uint64_t inside_ns = MIN(end_ns, (bin + 1) * pace->bin_ns) - MAX(start_ns, bin * pace->bin_ns);
    parspan_cell_add(&cells[bin], sums, (double)inside_ns / (double)length_ns);
  }
}
