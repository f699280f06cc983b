/* Samples are counted in small bins. Neighbours are merged for as long as one straight line of
 * density explains both, which leaves a few segments. The loop is uneven if one of those is heavier
 * than chance and a noisy machine allow. */
#include "profile/legs/shape.h"

#include "profile/vector.h"

#include <math.h>

#define LEAST_SAMPLES 16U
#define MOST_BINS 128U
/* A bin has enough samples to be within this of its true count. */
#define BIN_ERROR 0.15
#define LEAST_IN_BIN 3
/* Even code varies this much in speed, from one moment to the next. */
#define JITTER 0.06
/* In squared standard errors: what keeps two segments apart, and what earns one a slope. */
#define TO_DIFFER 12.0
#define TO_SLOPE 6.0
#define ERRORS_TO_REJECT 3.5
/* The cost that a noisy machine can add to any range, to a wide one in a single run, and to a
 * narrow one. */
#define STEADY_NOISE 0.15
#define WIDE_NOISE 0.3
#define NARROW_NOISE 1.8
#define NARROW_SHARE 0.125
/* The part of a share in which its thread may still be cold. */
#define COLD_SHARE 0.25
#define STEPS_IN_SLOPE 16

typedef struct {
  double start;
  double end;
  double count;
} Bin;

/* Its density is `1 + slope` times the mean at its end, and `1 - slope` times at its start. */
typedef struct {
  guint first;
  guint end;
  Bin whole;
  double slope;
  double misfit;
} Segment;

typedef struct {
  Bin bins[MOST_BINS + 1];
  guint n_bins;
  ParspanShapeNoise noise;
} Counts;

/* Within one run, samples are evenly spaced, and only those at a range's ends are chance. */
static double sampling_variance(const Counts *counts, double count) {
  return MAX(MIN(count, counts->noise.runs / 3), 0.25);
}

static void fill_bins(Counts *counts, const double *places, guint n) {
  double enough = MIN(1 / (BIN_ERROR * BIN_ERROR), sqrt(counts->noise.runs / 3) / BIN_ERROR);
  counts->n_bins = (guint)CLAMP(n / MAX(enough, LEAST_IN_BIN), 2, MOST_BINS);
  for (guint i = 0; i < counts->n_bins; i++) {
    size_t first = (size_t)i * n / counts->n_bins;
    size_t end = (size_t)(i + 1) * n / counts->n_bins;
    counts->bins[i] = (Bin){.start = i ? counts->bins[i - 1].end : 0,
                            .end = end < n ? (places[end - 1] + places[end]) / 2 : 1,
                            .count = (double)(end - first)};
  }
}

static double share_before(double slope, double place) {
  return place * (1 - slope * (1 - place));
}

static double misfit_of(const Counts *counts, const Segment *segment, double slope) {
  double width = MAX(segment->whole.end - segment->whole.start, DBL_MIN);
  double misfit = 0;
  for (const Bin *bin = counts->bins + segment->first; bin < counts->bins + segment->end; bin++) {
    double expected =
        segment->whole.count * (share_before(slope, (bin->end - segment->whole.start) / width) -
                                share_before(slope, (bin->start - segment->whole.start) / width));
    misfit +=
        pow(bin->count - expected, 2) /
        (sampling_variance(counts, (bin->count + expected) / 2) + pow(JITTER * bin->count, 2));
  }
  return misfit;
}

/* The slope is fitted by least squares, to the bins' counts. */
static Segment fit_segment(const Counts *counts, guint first, guint end) {
  Segment segment = {
      .first = first,
      .end = end,
      .whole = {.start = counts->bins[first].start, .end = counts->bins[end - 1].end}};
  double width = MAX(segment.whole.end - segment.whole.start, DBL_MIN);
  for (guint i = first; i < end; i++)
    segment.whole.count += counts->bins[i].count;
  double products = 0;
  double squares = DBL_MIN;
  for (const Bin *bin = counts->bins + first; bin < counts->bins + end; bin++) {
    double flat = (bin->end - bin->start) / width;
    double tilt = flat * ((bin->end + bin->start - 2 * segment.whole.start) / width - 1);
    products += tilt * (bin->count / segment.whole.count - flat);
    squares += tilt * tilt;
  }
  double slope = CLAMP(products / squares, -1, 1);
  double flat = misfit_of(counts, &segment, 0);
  double sloped = misfit_of(counts, &segment, slope) + TO_SLOPE;
  segment.slope = sloped < flat ? slope : 0;
  segment.misfit = MIN(sloped, flat);
  return segment;
}

static double cost_of_merging(const Counts *counts, const Segment *pair) {
  return fit_segment(counts, pair[0].first, pair[1].end).misfit - pair[0].misfit - pair[1].misfit;
}

/* Returns how many segments are left. */
static guint merge(const Counts *counts, Segment *segments) {
  guint n = counts->n_bins;
  for (guint i = 0; i < n; i++)
    segments[i] = fit_segment(counts, i, i + 1);
  for (; n > 1; n--) {
    guint best = 0;
    double least = INFINITY;
    for (guint i = 0; i + 1 < n; i++) {
      double cost = cost_of_merging(counts, &segments[i]);
      best = cost < least ? i : best;
      least = MIN(cost, least);
    }
    if (least > TO_DIFFER)
      break;
    segments[best] = fit_segment(counts, segments[best].first, segments[best + 1].end);
    for (guint i = best + 1; i + 1 < n; i++)
      segments[i] = segments[i + 1];
  }
  return n;
}

static bool is_heavy(const Counts *counts, Bin range, double all) {
  const ParspanShapeNoise *noise = &counts->noise;
  double even = all * (range.end - range.start);
  double passing = range.count < NARROW_SHARE * all ? NARROW_NOISE : WIDE_NOISE;
  double allowed = even * (1 + STEADY_NOISE + passing / sqrt(noise->weighted_runs));
  double share_start = floor(range.end * noise->shares);
  bool may_be_cold = range.end * noise->shares - share_start < COLD_SHARE &&
                     range.start * noise->shares > share_start - COLD_SHARE;
  return range.count - allowed > ERRORS_TO_REJECT * sqrt(sampling_variance(counts, range.count)) +
                                     (may_be_cold ? noise->least_excess : 0);
}

/* A slope is tried at its heavier quarter and half too. */
static bool has_heavy_part(const Counts *counts, const Segment *segment, double all) {
  Bin whole = segment->whole;
  for (int parts = 1; parts <= 4; parts *= 2) {
    double width = (whole.end - whole.start) / parts;
    double start = segment->slope > 0 ? whole.end - width : whole.start;
    double count = whole.count * share_before(-fabs(segment->slope), 1.0 / parts);
    if (is_heavy(counts, (Bin){.start = start, .end = start + width, .count = count}, all))
      return true;
  }
  return false;
}

GArray *parspan_shape_fit(GArray *places, ParspanShapeNoise noise) {
  if (places->len < LEAST_SAMPLES)
    return NULL;
  g_array_sort(places, parspan_ascending_double);
  Counts counts = {.noise = noise};
  fill_bins(&counts, (const double *)places->data, places->len);
  Segment segments[MOST_BINS] = {0};
  guint n_segments = merge(&counts, segments);
  g_autoptr(GArray) shape = g_array_new(FALSE, FALSE, sizeof(ParspanKnot));
  bool is_uneven = false;
  double before = 0;
  for (const Segment *own = segments; own < segments + n_segments; before += own++->whole.count) {
    is_uneven |= has_heavy_part(&counts, own, places->len);
    for (int step = own->slope == 0 ? STEPS_IN_SLOPE : 1; step <= STEPS_IN_SLOPE; step++) {
      double part = (double)step / STEPS_IN_SLOPE;
      ParspanKnot knot = {.place = part * own->whole.end + (1 - part) * own->whole.start,
                          .cost = (before + own->whole.count * share_before(own->slope, part)) /
                                  places->len};
      g_array_append_val(shape, knot);
    }
  }
  return is_uneven ? g_steal_pointer(&shape) : NULL;
}

double parspan_shape_cost(const ParspanKnot *shape, double place) {
  ParspanKnot before = {0};
  for (; shape->place < MIN(place, 1); shape++)
    before = *shape;
  return before.cost + (shape->cost - before.cost) * (MIN(place, 1) - before.place) /
                           MAX(shape->place - before.place, DBL_MIN);
}

GArray *parspan_shape_cut(const ParspanKnot *shape, double first, double last) {
  double before = parspan_shape_cost(shape, first);
  double cost = parspan_shape_cost(shape, last) - before;
  g_autoptr(GArray) part = g_array_new(FALSE, FALSE, sizeof(ParspanKnot));
  for (; cost > 0 && shape->place < MIN(last, 1); shape++) {
    ParspanKnot knot = {.place = (shape->place - first) / (last - first),
                        .cost = (shape->cost - before) / cost};
    if (knot.place > 0)
      g_array_append_val(part, knot);
  }
  return part->len ? g_array_append_vals(g_steal_pointer(&part), &(ParspanKnot){1, 1}, 1) : NULL;
}

/* The dearest range is on or next to a knot. */
double parspan_shape_peak(const ParspanKnot *shape, uint64_t count) {
  double most = 0;
  double n = (double)count;
  for (const ParspanKnot *knot = shape;; knot++) {
    for (int side = -1; side <= 1; side++) {
      double range = CLAMP(floor(knot->place * n) + side, 0, n - 1);
      most = MAX(most,
                 parspan_shape_cost(shape, (range + 1) / n) - parspan_shape_cost(shape, range / n));
    }
    if (knot->place >= 1)
      return CLAMP(most * n, 1, n);
  }
}
