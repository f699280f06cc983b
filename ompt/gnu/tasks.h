/* Explicit tasks. libgomp copies a task's data and later calls its body with the copy. It gets a
 * body of ours, and data that begins with a header which names the task and the program's body. */
#pragma once

#include "gnu.h"

typedef void ParspanGnuCopy(void *to, void *from);

/* libgomp's flags for tasks and taskloops. */
enum {
  PARSPAN_GNU_FINAL = 1 << 1,
  PARSPAN_GNU_DEPENDS = 1 << 3,
  PARSPAN_GNU_COUNTS_UP = 1 << 8,
  PARSPAN_GNU_GRAINSIZE = 1 << 9,
  PARSPAN_GNU_IF = 1 << 10,
  PARSPAN_GNU_NO_GROUP = 1 << 11,
  PARSPAN_GNU_REDUCES = 1 << 12,
  PARSPAN_GNU_DETACHES = 1 << 13,
  PARSPAN_GNU_STRICT = 1 << 14,
};

/* A header's own. */
enum {
  PARSPAN_HEADER_FINAL = 1,
  PARSPAN_HEADER_DETACHES = 2,
  PARSPAN_HEADER_AWAITS = 4,   /* its parent waits for its dependences */
  PARSPAN_HEADER_DISCARDS = 8, /* it would not run once it is cancelled */
  PARSPAN_HEADER_CALLED = 16,  /* it is serial by the program's choice */
};

/* A task is logged as spawned before libgomp can give it to another thread. A serial one, and one
 * that libgomp is sure to run at once, is logged only when it runs, and has no ID till then. */
typedef struct {
  uint64_t filled[2]; /* libgomp writes a taskloop's range here, or a detached task's event */
  void *reductions;   /* and reads a taskloop's from here */
  ParspanGnuBody *body;
  uint64_t id;
  uint32_t offset; /* of the program's data */
  uint16_t site;
  uint8_t flags;
  uint8_t n_filled; /* the words that belong at the start of the program's data */
} ParspanTaskHeader;

static_assert(PARSPAN_MAX_SITES - 1 <= UINT16_MAX, "a header holds a site");

/* What is given to libgomp as the data, with parspan_gnu_copy(), if it is not to copy bytes. */
typedef struct {
  ParspanTaskHeader header;
  ParspanRuntime *runtime;
  ParspanFrame *frame;
  void *data;
  ParspanGnuCopy *copy; /* the program's, or NULL */
  size_t size;
  void **dependences;
  bool spawns; /* each copy is logged as a spawn */
} ParspanTaskRequest;

void parspan_gnu_copy(void *to, void *request);
/* Runs the task, given its header. */
void parspan_gnu_run_task(void *header);
/* The same with another ID than the header's. */
void parspan_gnu_run_as(ParspanTaskHeader *header, uint64_t id);

/* Whether a task that is made here and now is serial. `flags` are libgomp's. */
static inline ParspanTaskHeader parspan_gnu_header(const ParspanFrame *frame, ParspanGnuBody *body,
                                                   uint32_t site, bool may_defer, unsigned flags) {
  if (PARSPAN_UNLIKELY(!frame->region))
    parspan_notice(PARSPAN_NOTICE_ORPHAN_TASKS, 0, NULL);
  bool is_final = frame->running.is_final;
  return (ParspanTaskHeader){
      .body = body,
      .site = (uint16_t)site,
      .flags = (is_final || flags & PARSPAN_GNU_FINAL ? PARSPAN_HEADER_FINAL : 0) |
               (is_final || !may_defer || frame->serial ? PARSPAN_HEADER_CALLED : 0)};
}

static inline size_t parspan_align_up(size_t size, size_t alignment) {
  return (size + alignment - 1) & ~(alignment - 1);
}

/* That of a header and the program's data together. */
static inline size_t parspan_gnu_alignment(long of_data) {
  return (size_t)of_data > _Alignof(ParspanTaskHeader) ? (size_t)of_data
                                                       : _Alignof(ParspanTaskHeader);
}

/* Room that lasts until the calling function returns. */
#define PARSPAN_ALLOCA_ALIGNED(size, alignment)                                                    \
  ((void *)parspan_align_up((uintptr_t)__builtin_alloca((size) + (alignment)-1), alignment))

/* Logs what comes before libgomp is asked for one task whose data it copies as bytes, or which is
 * serial: the spawn or the wait, and the dependences, which may be NULL. */
void parspan_gnu_submit(const ParspanRuntime *runtime, ParspanFrame *frame,
                        ParspanTaskHeader *header, void **dependences);
/* Ends the wait that the call turned out to be, if it did. */
void parspan_gnu_resume(ParspanFrame *frame);
/* Spawns a task that does nothing but pass its dependences on. */
void parspan_gnu_spawn_empty(ParspanRuntime *runtime, const void *caller, void **dependences);

/* dependences.c */
void parspan_gnu_log_dependences(const ParspanRuntime *runtime, void **dependences);
/* Begins a wait for them, which parspan_gnu_resume() ends. */
void parspan_gnu_await(const ParspanRuntime *runtime, ParspanFrame *frame, void **dependences);
/* Whether the running task's region or taskgroup has been cancelled. */
bool parspan_gnu_is_cancelled(const ParspanRuntime *runtime);

/* detach.c: gives the same key to the end of a detached task's body and to its event. */
uint64_t parspan_gnu_event_key(uint64_t event);
