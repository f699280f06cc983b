/* One figure over several runs, and whether two such differ by more than noise. */
#pragma once

#include <glib.h>

/* A series is a list of doubles. An empty one, or NULL, has the median 0. */
GArray *parspan_series_new(void);
void parspan_series_sort(GArray *series);
double parspan_series_median(const GArray *series);
/* Of a sorted series: the middle value, or the lower of the two. */
double parspan_series_middle(const GArray *sorted);

/* The chance that runs as noisy as these would seem to differ this much, if their true ratio were
 * no further from 1 than `margin`: Student's t-test on the logarithms, with a pooled variance.
 * `floor` is added to each value, so that zeros compare. Negative if each series has one run. */
double parspan_series_chance(const GArray *base, const GArray *new, double margin, double floor);
