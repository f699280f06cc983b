/* From some size on, malloc gives memory back and faults it in again. That is a step in a site's
 * cost, and no higher power. So the runs before it are charged what they would have paid after it,
 * which is taken to go with the program's time outside the kernel. */
#include "verbs/model/model.h"

#include "format/ring.h"

#include <math.h>

/* The kernel can make a step if it has this share of the site's work in the largest run. */
#define KERNEL_SHARE 0.25
/* A run is before the step if it lacks this share of the kernel's due, and samples show under that
 * share of it, beyond a stray one. What it would have paid is known this well. */
#define LACKING 0.6
#define SEEN 0.3
#define STRAY_SAMPLES_NS (1.5 * PARSPAN_SAMPLE_PERIOD_NS)
#define DOUBT 0.3
/* A step has at most one setting that lacks between these shares. With more, the cost is rising. */
#define LEAST_PARTIAL 0.4
#define MOST_PARTIAL 0.8

static double user_ns(const ParspanObservation *run) {
  double ns = run->work_ns;
  for (uint32_t site = 0; site < run->readings->len; site++)
    ns -= parspan_observation_read(run, site)->kernel_ns;
  return fmax(ns, 1);
}

bool parspan_study_level_kernel(const ParspanStudy *study, uint32_t site, ParspanDatum *data) {
  const ParspanObservation *largest = parspan_study_largest(study);
  const ParspanReading *top = parspan_observation_read(largest, site);
  guint top_index = parspan_study_largest_index(study);
  double share = top->kernel_ns / fmax(top->work_ns, 1);
  if (share < KERNEL_SHARE || data[top_index].ns <= 0)
    return false;
  g_autofree double *added_ns = g_new0(double, study->runs->len);
  guint partial = 0;
  for (guint i = 0; i < study->runs->len; i++) {
    const ParspanObservation *run = study->runs->pdata[i];
    double size = user_ns(run) / user_ns(largest);
    double due_ns = size * data[top_index].ns;
    double lack = fmin((due_ns - data[i].ns) / (share * due_ns), 1);
    double seen_ns = parspan_observation_read(run, site)->kernel_ns - STRAY_SAMPLES_NS;
    partial += !run->take.take && lack > LEAST_PARTIAL && lack < MOST_PARTIAL;
    if (lack > LACKING && seen_ns < SEEN * size * top->kernel_ns)
      added_ns[i] = lack * share * due_ns;
  }
  bool has_step = false;
  for (guint i = 0; partial <= 1 && i < study->runs->len; i++) {
    data[i].ns += added_ns[i];
    data[i].noise_ns += DOUBT * added_ns[i];
    has_step |= added_ns[i] > 0;
  }
  return has_step;
}
