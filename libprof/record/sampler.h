/* The timer that samples each thread where perf_event is forbidden. */
#pragma once

#include "record/guest.h"

/* The signal that the timers use, or 0. The program still takes it to have its default action. */
PARSPAN_EXPORT int parspan_sampler_signal(void);
/* Ends sampling, and leaves the signal as it was found, with none pending. Async-signal-safe. */
PARSPAN_EXPORT void parspan_sampler_give_way(void);

/* These do nothing unless the launcher has made a ring. The first two start the calling thread. */
void parspan_sampler_start(void);
void parspan_sampler_follow_fork(void);
void parspan_sampler_begin_thread(void);
void parspan_sampler_end_thread(void);
