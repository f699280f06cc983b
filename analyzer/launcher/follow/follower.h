/* Builds and folds one process's graph while it runs, so that its part can be written over. */
#pragma once

#include "launcher/calibrate/calibrate.h"
#include "launcher/sampler/sampler.h"

typedef struct ParspanFollower ParspanFollower;

/* NULL if the part cannot be read yet. `sampler` may be NULL. */
ParspanFollower *parspan_follower_new(const char *path, uint64_t max_size, ParspanSampler *sampler,
                                      ParspanCalibrator *calibrator);
void parspan_follower_free(ParspanFollower *follower);

typedef enum {
  PARSPAN_FOLLOWER_IDLE,
  PARSPAN_FOLLOWER_BUSY,   /* the process is writing */
  PARSPAN_FOLLOWER_BEHIND, /* more is there already */
  PARSPAN_FOLLOWER_DONE,   /* the process has ended, or nothing could be stored */
} ParspanFollowerState;

/* Does a few hundredths of a second's work at most, unless there are sites to name. */
ParspanFollowerState parspan_follower_step(ParspanFollower *follower);
/* Takes what is left and writes the last snapshot. Returns 0 or an errno value. */
int parspan_follower_finish(ParspanFollower *follower);
