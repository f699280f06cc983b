/* How a loop's cost is spread over its iterations. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What samples show about a loop's iterations. */
typedef enum {
  PARSPAN_UNTESTED,
  PARSPAN_EVEN,
  PARSPAN_UNEVEN,
} ParspanEvenness;

/* A shape is a list of these, joined by straight lines. It starts after 0, 0 and ends at 1, 1. */
typedef struct {
  double place; /* the share of the iterations, */
  double cost;  /* and of the cost, that lie before it */
} ParspanKnot;

/* How far the number of samples in a range of iterations can be trusted. */
typedef struct {
  double runs;          /* of a share, that have any samples */
  double weighted_runs; /* the same, where a few long ones count as few */
  double shares;        /* into which the loop is divided */
  double least_excess;  /* samples that starting a share on a cold core may explain */
} ParspanShapeNoise;

/* `places` has a sample's place among the iterations, from 0 to 1, and gets sorted. Gives a new
 * array of ParspanKnot, or NULL if the samples do not reject equal iterations. */
GArray *parspan_shape_fit(GArray *places, ParspanShapeNoise noise);
/* The shape of the range from `first` to `last`, as a new array. NULL if that is flat. */
GArray *parspan_shape_cut(const ParspanKnot *shape, double first, double last);
/* The share of the cost that lies before `place`. */
double parspan_shape_cost(const ParspanKnot *shape, double place);
/* The cost of the dearest of `count` equal ranges, over their mean. */
double parspan_shape_peak(const ParspanKnot *shape, uint64_t count);
