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
  uint64_t from; /* gcc: the first iteration */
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
  ParspanRange kept;   /* fetched from the runtime, and not yet handed to the program */
  uint64_t kept_end;   /* gcc: the end that the runtime gave */
  int kept_level;      /* gcc: what omp_get_level() gives in the loop */
  bool kept_has_last;  /* clang: it holds the last iteration of the loop */
  ParspanRange piece;  /* what the program was handed last */
  uint64_t iterations; /* in all its pieces so far */
  bool has_turn;       /* libgomp: that piece has been let into the ordered block */
} ParspanLoop;

typedef struct {
  int64_t lower;
  int64_t upper;
  int64_t step;
} ParspanDimension;

/* Owned by the thread that starts the region, and read by its team until the region ends. */
typedef struct {
  void *reductions; /* libgomp reads the first word of what it passes to a body */
  void (*body)(void *data);
  void *data;
  ParspanRuntime *runtime;
  uint64_t id;
  uint32_t site;
  unsigned level; /* regions around and including this one that could have several threads */
  bool serial;    /* one thread on any machine, so nothing in it is parallel */
  bool league;
  unsigned passed_barriers; /* the most that any member has */
  ParspanLoopSpec loop; /* of a combined construct, which gcc describes only to the first thread */
  struct {
    uint64_t construct;
    uint64_t count;
  } tickets[PARSPAN_TICKET_SLOTS]; /* libomp: each is used only inside its loop's ordered block */
} ParspanRegion;

typedef enum {
  PARSPAN_IN_PROGRAM,
  PARSPAN_MAY_WAIT, /* it has been in the runtime since its last event, and seldom waits there */
  PARSPAN_WAITS,
} ParspanRunningState;

/* libgomp: the task that a thread is running in a team. */
typedef struct {
  uint8_t activity;
  bool is_final;
} ParspanRunning;

/* A thread's membership of one team. The outermost frame stands for code outside any region. */
typedef struct ParspanFrame {
  struct ParspanFrame *outer, *inner;
  ParspanRuntime *runtime; /* NULL in the outermost */
  ParspanRegion *region;   /* NULL there too, and in a target region */
  ParspanRegion forked;
  bool forking; /* `forked` has begun, and this thread has not entered it yet */
  bool serial;
  bool in_barrier;
  /* libgomp: its one thread has nobody to wait for, so only a few steps of the runtime lie between
   * the events of a wait. A detached task or a device ends that. */
  bool never_idles;
  bool spawns_plainly; /* libgomp: its tasks are neither serial nor open to cancellation */
  ParspanRunning running;
  unsigned size;
  unsigned index;
  unsigned passed_barriers; /* libgomp: of those that a cancellation can end */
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
  bool has_taskloop;
  bool taskloop_is_serial;
  bool taskloop_is_sized;
} ParspanHints;

typedef struct {
  ParspanFrame *frame;
  ParspanFrame *inherited; /* in a forked child, the frame of the team in which it was forked */
  uint64_t task;           /* the running explicit task's word, or 0 */
  uint64_t begun;          /* the ID of the last task whose beginning was logged with its spawn */
  const void *deferring_address; /* where the runtime reports tasks that are not if(0) */
  bool has_deferred;             /* a task of its own has been left to begin or to complete later */
  bool has_been_in_team;
  bool counts_hold;   /* of the lock that it is taking, so no callback is to log that */
  uint16_t announced; /* a bit for each libgomp that it has used */
  unsigned rank;      /* the last that it logged */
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

/* teams.c: prepares for the ends of threads, and for fork(). It may be called again. */
void parspan_omp_init(void);

static inline void parspan_construct_begin(ParspanThread *thread, uint32_t site) {
  parspan_omp.frame->constructs++;
  parspan_emit1(thread, PARSPAN_EVENT_CONSTRUCT, site);
}
