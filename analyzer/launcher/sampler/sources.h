/* The two sources of samples. Each drains into the same tables. */
#pragma once

#include "launcher/sampler/intake.h"

/* perf.c. Opening gives NULL, with errno set, on failure. */
typedef struct ParspanPerf ParspanPerf;
ParspanPerf *parspan_perf_open(uint32_t ranks, bool *sees_kernel);
void parspan_perf_drain(ParspanPerf *perf, ParspanIntake *intake);
void parspan_perf_close(ParspanPerf *perf);

/* timer.c: the launcher's side of the recorder's timers. Likewise. */
typedef struct ParspanTimers ParspanTimers;
ParspanTimers *parspan_timers_open(void);
/* Where the recorder finds the ring. */
const char *parspan_timers_path(const ParspanTimers *timers);
void parspan_timers_drain(ParspanTimers *timers, ParspanIntake *intake);
void parspan_timers_close(ParspanTimers *timers);
