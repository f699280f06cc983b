/* The two sources of samples. Each drains into the same tables. */
#pragma once

#include "launcher/sampler/store.h"

typedef struct {
  ParspanSpaces *spaces;
  ParspanStore *store;
} ParspanIntake;

static inline void parspan_intake_sample(const ParspanIntake *intake, ParspanMoment moment,
                                         const ParspanSnapshot *snapshot) {
  static ParspanWalk walk;
  ParspanSpace *space = parspan_spaces_get(intake->spaces, moment.pid);
  ParspanTrace trace;
  parspan_unwind(space, snapshot, &walk);
  parspan_walk_shorten(&walk, &trace);
  ParspanReading reading = parspan_activity_read(space, snapshot, &walk);
  parspan_store_sample(intake->store, moment, &trace, &reading);
}

/* perf.c. Opening gives NULL, with errno set, on failure. */
typedef struct ParspanPerf ParspanPerf;
ParspanPerf *parspan_perf_open(bool *sees_kernel);
void parspan_perf_drain(ParspanPerf *perf, const ParspanIntake *intake);
void parspan_perf_close(ParspanPerf *perf);

/* timer.c: the launcher's side of the recorder's timers. Likewise. */
typedef struct ParspanTimers ParspanTimers;
ParspanTimers *parspan_timers_open(void);
/* Where the recorder finds the ring. */
const char *parspan_timers_path(const ParspanTimers *timers);
void parspan_timers_drain(ParspanTimers *timers, const ParspanIntake *intake);
void parspan_timers_close(ParspanTimers *timers);
