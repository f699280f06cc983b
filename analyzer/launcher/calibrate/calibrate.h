/* Finds what recording adds to each event, on this machine and with a part's own runtimes. */
#pragma once

#include "profile/part.h"

/* costs.c. Runs the probe, which takes some milliseconds. Either runtime's path may be empty.
 * If the probe fails, the costs are not known. */
ParspanOwnCosts parspan_costs_measure(const char *openmp, const char *libtbb, ParspanClock clock);
/* From the probe's output. */
ParspanOwnCosts parspan_costs_parse(const char *lines);
void parspan_costs_append(const ParspanOwnCosts *costs, GByteArray *facts);

/* calibrator.c. It measures each set of runtimes once, so all of a launch's runs and processes
 * get the same costs. */
typedef struct ParspanCalibrator ParspanCalibrator;

/* If a part in `profile` grows quickly while a CPU is spare, a thread measures its costs early. */
ParspanCalibrator *parspan_calibrator_new(const char *profile);
void parspan_calibrator_free(ParspanCalibrator *calibrator);

/* Whether a part has enough events to be worth the probe's time. */
bool parspan_costs_matter(const ParspanPart *part);
/* Appends the COST records for `part`, which may be live. It must be of this launch, since the
 * runtimes that it names are loaded. */
void parspan_calibrator_add_facts(ParspanCalibrator *calibrator, const ParspanPart *part,
                                  GByteArray *facts);
