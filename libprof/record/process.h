/* The recording as a whole, shared by the recorder's own files. */
#pragma once

#include "format/writer.h"
#include "record/recorder.h"

typedef enum {
  PARSPAN_PROCESS_FRESH,
  PARSPAN_PROCESS_RECORDING,
  PARSPAN_PROCESS_STOPPED,
} ParspanProcessState;

/* Written once, under the start-up lock, except `state` and `has_expired`. */
typedef struct {
  ParspanProcessState state;
  ParspanWriter writer;
  ParspanClock clock;
  bool kernel_cycles;
  bool is_sampled_by_perf;
  double ticks_per_ns; /* rough: the reader fits the true rate to the chunks' anchors */
  uint64_t birth_ticks;
  uint64_t foreign_cpu_ns; /* the main thread's first, which is not this program's */
  bool follows_exec;       /* and the program before it has a part of its own */
  uint64_t deadline_ns;    /* on CLOCK_MONOTONIC_RAW; 0: none */
  bool has_expired;
} ParspanProcess;

extern ParspanProcess parspan_process;

static inline bool parspan_process_is_recording(void) {
  return __atomic_load_n(&parspan_process.state, __ATOMIC_ACQUIRE) == PARSPAN_PROCESS_RECORDING;
}

/* Sets the rate of ticks and the moment of birth, which a root needs before it can start. */
void parspan_process_find_birth(void);
/* Returns whether the process is being recorded. */
bool parspan_process_start(void);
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

/* sites.c */
void parspan_sites_forget(void);

/* regions.c */
void parspan_regions_forget(void);

/* modules.c */
void parspan_modules_notice_runtimes(void);
/* How much of the time that it took to load the process was for our own libraries. */
uint64_t parspan_modules_own_share_ns(uint64_t loading_ns);
/* The module's real path, usually in `path`. */
const char *parspan_module_path(const ParspanModule *module, char path[PATH_MAX]);

/* thread.c */
void parspan_threads_init(void);
/* Ends the calling thread, records the others' tails, and returns the CPU time of them all. */
uint64_t parspan_threads_finish(void);
void parspan_threads_forget(void);

/* stream.c */
void parspan_stream_init(ParspanThread *thread, uint64_t birth_ticks);
/* Writes the first events of a root, whose life up to `now` was `prefix`. */
void parspan_stream_begin_root(ParspanThread *thread, uint64_t now, ParspanStretch prefix);
void parspan_stream_close(ParspanThread *thread);
