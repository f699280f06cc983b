/* The recording as a whole, shared by the recorder's own files. */
#pragma once

#include "format/writer.h"
#include "record/recorder.h"

typedef enum {
  PARSPAN_PROCESS_FRESH,
  PARSPAN_PROCESS_RECORDING,
  PARSPAN_PROCESS_STOPPED,
} ParspanProcessState;

/* Written once, under the start-up lock, except `state`, `has_expired` and the lock. */
typedef struct {
  ParspanProcessState state;
  pid_t pid;
  ParspanWriter writer;
  ParspanClock clock;
  bool kernel_cycles;
  ParspanCounter early_counter; /* the main thread's, until it attaches */
  uint64_t early_cpu_ns;        /* when that was opened */
  bool is_sampled_by_perf;
  double ticks_per_ns; /* rough: the reader fits the true rate to the chunks' anchors */
  uint64_t birth_ticks;
  uint64_t foreign_cpu_ns;     /* the main thread's first, which is not this program's */
  bool follows_exec;           /* and the program before it has a part of its own */
  uint64_t deadline_ns;        /* on CLOCK_MONOTONIC_RAW; 0: none */
  uint64_t earlier_threads_ns; /* CPU time of the other threads of the program before it */
  uint64_t throttled_before_ns;
  bool has_expired;
  ParspanSpinLock ending_lock;
} ParspanProcess;

extern ParspanProcess parspan_process;

static inline bool parspan_process_is_recording(void) {
  return __atomic_load_n(&parspan_process.state, __ATOMIC_ACQUIRE) == PARSPAN_PROCESS_RECORDING;
}

/* Sets the rate of ticks and the moment of birth, which a root needs before it can start. */
void parspan_process_find_birth(void);
/* The calling root's cycles in a nanosecond so far, or 0 if they were not counted. */
double parspan_process_take_early_ghz(void);
/* Returns whether the process is being recorded. */
bool parspan_process_start(void);
/* Stops recording, and seals the facts. */
void parspan_process_close(void);
/* Finds the latest part of one of this run's processes. */
bool parspan_process_find_part(pid_t pid, char path[PATH_MAX]);
/* This process will have no part in the launcher's profile. Safe after vfork(). */
void parspan_process_tell_launcher(int error);
/* Warns once, stops recording and marks the profile incomplete. */
void parspan_process_fail(int error);
/* Whether --duration has run out. The first caller to see that stops the recording. */
bool parspan_process_check_deadline(void);

/* What --events counts, once the settings have been read. */
extern ParspanCountables parspan_process_events;

/* facts.c */
void parspan_fact(ParspanTag tag, const ParspanField *fields, size_t count);
void parspan_facts_close(void);
void parspan_facts_forget(void);

/* helpers.c */
void parspan_helpers_init(void);
/* The calling thread is followed from now on. */
void parspan_helpers_leave(void);
uint64_t parspan_helpers_cpu_ns(void);
void parspan_helpers_forget(void);

/* holds.c */
void parspan_holds_init(ParspanThread *thread);
/* Writes the HOLDS record for the pending sites, before an event that ends `elapsed_ticks`. */
uint8_t *parspan_holds_put(ParspanThread *thread, uint8_t *at, uint64_t elapsed_ticks);

/* sites.c */
void parspan_sites_forget(void);

/* regions.c */
void parspan_regions_forget(void);

/* modules.c */
void parspan_modules_notice_runtimes(void);
bool parspan_modules_have_runtime(void);
/* How much of the time that it took to load the process was for our own libraries. */
uint64_t parspan_modules_own_share_ns(uint64_t loading_ns);
/* The module's real path, usually in `path`. */
const char *parspan_module_path(const ParspanModule *module, char path[PATH_MAX]);

/* thread.c */
void parspan_threads_init(void);
/* Records the threads' tails, and returns their CPU time. If `is_final`, ends the calling one. */
uint64_t parspan_threads_finish(bool is_final);
/* The CPU clock of the first thread from `*stream` on that is in a task, and its stream; or 0. */
clockid_t parspan_threads_find_in_task(uint32_t *stream);
void parspan_threads_forget(void);

/* stragglers.c */
void parspan_stragglers_await(void);

/* stream.c */
void parspan_stream_init(ParspanThread *thread, uint64_t birth_ticks);
/* Writes the first events of a root, whose life up to `now` was `prefix`. */
void parspan_stream_begin_root(ParspanThread *thread, uint64_t now, ParspanStretch prefix);
void parspan_stream_close(ParspanThread *thread);
