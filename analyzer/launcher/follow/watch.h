/* Watches the parts of a launch, and has each folded once it nears --max-size. */
#pragma once

#include "format/exchange.h"
#include "launcher/calibrate/calibrate.h"
#include "launcher/sampler/sampler.h"

typedef struct ParspanWatch ParspanWatch;

/* The arguments must outlive it. `sampler` may be NULL. */
ParspanWatch *parspan_watch_new(const char *profile, ParspanBound bound, ParspanSampler *sampler,
                                ParspanCalibrator *calibrator);
/* Does what is due, and returns the ns until it must be called again. */
uint64_t parspan_watch_attend(ParspanWatch *watch);
/* Ends the folding of every part, whether or not its process has ended. */
void parspan_watch_stop(ParspanWatch *watch);
/* Stops, puts the snapshots of ended processes in place of their parts, and frees the watch.
 * Returns 0, or the errno value of a snapshot that could not be written. */
int parspan_watch_finish(ParspanWatch *watch);
