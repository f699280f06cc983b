/* The timer that samples each thread where perf_event is forbidden. */
#pragma once

#include "record/guest.h"

/* glibc's SIGSETXID, with which setuid() reaches other threads. The C library lets no program
 * block, handle or wait for it, and its own handler ignores a timer's. */
#define PARSPAN_SAMPLER_SIGNAL 33

/* These three are async-signal-safe, and do nothing within the sampler's own system calls. */

/* Ends sampling, and leaves the signal as it was found, with none pending. */
PARSPAN_EXPORT void parspan_sampler_give_way(void);
/* Stops this thread's timer and takes its signal stack away, so that the program can see and change
 * the thread's state. If it returns true, parspan_sampler_resume() must follow. */
PARSPAN_EXPORT bool parspan_sampler_pause(void);
/* The timer stays stopped if the thread now blocks the signal, or has a small signal stack. */
PARSPAN_EXPORT void parspan_sampler_resume(void);

/* These do nothing unless the launcher has made a ring. The first two start the calling thread. */
void parspan_sampler_start(void);
void parspan_sampler_follow_fork(void);
void parspan_sampler_begin_thread(void);
void parspan_sampler_end_thread(void);
/* glibc puts its own handler in the place of ours when it creates a process's first thread. Samples
 * are lost from then until a thread calls this, or begins. */
void parspan_sampler_take_signal(void);
