/* What the OpenMP adapter knows about each thread, shared by the callbacks and the wrappers. */
#pragma once

#include "entries.h"

/* More than the seven loops that libomp lets a team have under way at once. */
#define PARSPAN_TICKET_SLOTS 32
#define PARSPAN_MAX_DOACROSS_DEPTH 8

typedef enum {
  PARSPAN_SCHEDULE_STATIC,
  PARSPAN_SCHEDULE_DYNAMIC,
  PARSPAN_SCHEDULE_GUIDED,
  PARSPAN_SCHEDULE_RUNTIME,
} ParspanSchedule;

/* A worksharing construct, as its entry point describes it. */
typedef struct {
  ParspanPlace place;
  ParspanSiteKind kind; /* unknown: there is no such construct */
  ParspanSchedule schedule;
  int64_t chunk; /* 0 if the program names none */
  int64_t step;
  bool ordered;
} ParspanLoopSpec;

/* A run of iterations, in arithmetic that wraps, whatever the loop variable's type. */
typedef struct {
  uint64_t first;
  uint64_t count;
} ParspanRange;

/* A thread's part in a construct whose pieces it fetches through our wrappers. */
typedef struct {
  bool open;
  ParspanLoopSpec spec;
  ParspanRange kept;  /* fetched from the runtime, and not yet handed to the program */
  uint64_t kept_end;  /* gcc: the end that the runtime gave */
  bool kept_has_last; /* clang: it holds the last iteration of the loop */
} ParspanLoop;

typedef struct {
  int64_t lower;
  int64_t upper;
  int64_t step;
} ParspanDimension;

/* Owned by the thread that starts the region, and read by its team until the region ends. */
typedef struct {
  uint64_t id;
  unsigned level; /* regions around and including this one that could have several threads */
  bool serial;    /* one thread on any machine, so nothing in it is parallel */
  bool league;
  ParspanLoopSpec loop; /* of a combined construct, which gcc describes only to the first thread */
  struct {
    uint64_t construct;
    uint64_t count;
  } tickets[PARSPAN_TICKET_SLOTS]; /* each is used only inside its loop's ordered block */
} ParspanRegion;

/* A thread's membership of one team. The outermost frame stands for code outside any region. */
typedef struct ParspanFrame {
  struct ParspanFrame *outer, *inner;
  ParspanRegion *region;
  ParspanRegion forked;
  bool forking; /* `forked` has begun, and this thread has not entered it yet */
  bool serial;
  bool in_barrier;
  bool shares_memory; /* the barriers that it meets now are ours, not the program's */
  void *team_memory;  /* the last block that this thread made for a team at this depth */
  unsigned size;
  unsigned index;
  uint64_t outer_task;
  uint64_t constructs;
  uint64_t ticket;
  bool awaits_chunks; /* a loop seen without wrappers, whose chunks the runtime reports */
  ParspanLoop loop;
  size_t n_dimensions;
  ParspanDimension dimensions[PARSPAN_MAX_DOACROSS_DEPTH];
} ParspanFrame;

/* What a wrapper saw and OMPT leaves out. The callback that follows uses it up. */
typedef struct {
  ParspanPlace task;
  ParspanPlace region;
  ParspanPlace block; /* a single or masked */
  ParspanPlace lock;
  ParspanLoopSpec loop;
  unsigned team_size; /* 0 if the program names none */
  bool serialized;
  bool has_taskloop;
  bool taskloop_is_serial;
  bool taskloop_is_sized;
} ParspanHints;

typedef struct {
  ParspanFrame *frame;
  uint64_t task;  /* the running explicit task's word, or 0 */
  uint64_t begun; /* the ID of the last task whose beginning was logged with its spawn */
  const void *deferring_address; /* where the runtime reports tasks that are not if(0) */
  bool has_deferred;             /* a task of its own has been left to begin or to complete later */
  bool has_been_in_team;
  unsigned rank; /* the last that it logged */
  ParspanHints hints;
} ParspanOmpThread;

extern PARSPAN_THREAD_LOCAL ParspanOmpThread parspan_omp;

/* The recorder's state for this thread, if OpenMP events are being recorded on it. */
static inline ParspanThread *parspan_omp_recorder(void) {
  return parspan_omp.frame ? parspan_thread : NULL;
}

/* The same, inside a team whose constructs are parallel. */
static inline ParspanThread *parspan_omp_team_recorder(void) {
  return parspan_omp.frame && !parspan_omp.frame->serial ? parspan_thread : NULL;
}

/* The hinted place if there is one, or else OMPT's address. */
static inline uint32_t parspan_omp_take_site(ParspanSiteKind kind, ParspanPlace *hint,
                                             const void *address) {
  uint32_t site = hint->call ? parspan_site(kind, hint) : parspan_site_at(kind, address);
  hint->call = NULL;
  return site;
}

/* Warns of a value that this build's OpenMP does not define. */
void parspan_omp_notice_unknown(const char *what, unsigned value);

/* Each file registers its callbacks, and returns whether the runtime gave the essential ones. */
bool parspan_regions_register(ompt_set_callback_t set);
bool parspan_tasks_register(ompt_set_callback_t set);
bool parspan_waits_register(ompt_set_callback_t set);
void parspan_worksharing_register(ompt_set_callback_t set);
void parspan_mutexes_register(ompt_set_callback_t set);

static inline bool parspan_is_delivered(ompt_set_result_t result) {
  return result == ompt_set_always;
}

#define PARSPAN_REGISTER(set, event, type, handler)                                                \
  ({                                                                                               \
    type checked = handler;                                                                        \
    parspan_is_delivered((set)(event, (ompt_callback_t)checked));                                  \
  })

/* tasks.c: call with the task that an event names as running. */
void parspan_tasks_settle_untied(ParspanThread *thread, const ompt_data_t *running);

/* A task's ompt_data_t holds its ID above these flags. An implicit task's stays 0. */
enum {
  PARSPAN_TASK_FINAL = 1,
  PARSPAN_TASK_UNTIED = 2,
  PARSPAN_TASK_STARTED = 4,
  PARSPAN_TASK_FULFILLED = 8,
  PARSPAN_TASK_FLAG_BITS = 4,
};

static inline void parspan_tasks_settle(ParspanThread *thread, const ompt_data_t *running) {
  if (PARSPAN_UNLIKELY(parspan_omp.task & PARSPAN_TASK_UNTIED))
    parspan_tasks_settle_untied(thread, running);
}

/* shutdown.c: call when the runtime ends a thread. */
void parspan_shutdown_end_spin(void);

/* routines.c */
extern bool parspan_program_sets_team_size;

/* worksharing.c */
void parspan_construct_begin(ParspanThread *thread, uint32_t site);
