#include "tasks.h"

#include <stddef.h>
#include <string.h>

PARSPAN_EXPORT void GOMP_task(ParspanGnuBody *body, void *data, ParspanGnuCopy *copy, long size,
                              long alignment, bool may_defer, unsigned flags, void **dependences,
                              int priority, void *event);

/* With too many tasks queued, libgomp runs a new one at once, after waiting for its dependences.
 * Nothing shows that beforehand, so the wait is dated back to the last event. */
static void note_wait(ParspanThread *thread, ParspanFrame *frame) {
  parspan_emit_at(thread, PARSPAN_EVENT_WAIT, thread->last_ticks);
  frame->running.activity = PARSPAN_WAITS;
}

void parspan_gnu_resume(ParspanFrame *frame) {
  if (parspan_gnu_still_recorder(frame) && frame->running.activity == PARSPAN_WAITS)
    parspan_emit(parspan_thread, PARSPAN_EVENT_RESUME);
  frame->running.activity = PARSPAN_IN_PROGRAM;
}

static uint64_t spawn(const ParspanRuntime *runtime, uint32_t site, void **dependences) {
  parspan_emit1(parspan_thread, PARSPAN_EVENT_SPAWN, site);
  uint64_t id = parspan_issue_id(parspan_thread);
  if (dependences)
    parspan_gnu_log_dependences(runtime, dependences);
  return id;
}

/* The program's copy constructors are its work, and come before the task. */
void parspan_gnu_copy(void *to, void *from) {
  const ParspanTaskRequest *request = from;
  ParspanFrame *frame = request->frame;
  ParspanThread *thread = parspan_gnu_still_recorder(frame);
  ParspanTaskHeader *header = to;
  *header = request->header;
  if (thread && frame->running.activity == PARSPAN_MAY_WAIT &&
      parspan_arch_ticks() - thread->last_ticks > thread->long_ticks / 10)
    note_wait(thread, frame);
  ParspanRunning creator = frame->running;
  parspan_gnu_resume(frame);
  if (header->flags & PARSPAN_HEADER_DETACHES && request->data)
    *(uint64_t *)request->data = header->filled[0];
  if (request->copy)
    request->copy((char *)to + header->offset, request->data);
  else if (request->data)
    memcpy((char *)to + header->offset, request->data, request->size);
  frame->running = creator;
  if (request->spawns && parspan_gnu_still_recorder(frame))
    header->id = spawn(request->runtime, header->site, request->dependences);
  if (creator.activity == PARSPAN_WAITS && parspan_gnu_still_recorder(frame))
    parspan_emit(parspan_thread, PARSPAN_EVENT_WAIT);
}

static void begin_unnamed(ParspanThread *thread, const ParspanTaskHeader *header) {
  if (header->flags & PARSPAN_HEADER_AWAITS)
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
  bool is_called = header->flags & PARSPAN_HEADER_CALLED;
  parspan_emit1(thread, is_called ? PARSPAN_EVENT_CALL : PARSPAN_EVENT_SPAWN_BEGUN, header->site);
  parspan_issue_id(thread);
  if (is_called)
    parspan_emit_if(thread, PARSPAN_EVENT_BEGIN_LAST, true);
}

/* A thread that is not waiting runs only the task that it has just spawned. */
PARSPAN_INLINE void begin(ParspanThread *thread, ParspanFrame *frame, uint64_t id) {
  if (PARSPAN_UNLIKELY(frame->running.activity == PARSPAN_MAY_WAIT))
    note_wait(thread, frame);
  parspan_emit_begin_if(thread, id,
                        frame->running.activity == PARSPAN_IN_PROGRAM ? id == thread->last_id
                                                                      : frame->never_idles);
}

PARSPAN_INLINE void call_body(const ParspanFrame *frame, ParspanTaskHeader *header) {
  uint64_t *data = (uint64_t *)((char *)header + header->offset);
  for (size_t i = 0; i < header->n_filled; i++)
    data[i] = header->filled[i];
  if (PARSPAN_LIKELY(!(header->flags & PARSPAN_HEADER_DISCARDS)) || !frame || !frame->runtime ||
      !parspan_gnu_is_cancelled(frame->runtime))
    header->body(data);
}

PARSPAN_INLINE void run(ParspanTaskHeader *header, uint64_t id) {
  ParspanFrame *frame = parspan_omp.frame;
  ParspanThread *thread = parspan_omp_recorder();
  if (PARSPAN_UNLIKELY(!thread)) {
    call_body(frame, header);
    return;
  }
  if (id)
    begin(thread, frame, id);
  else
    begin_unnamed(thread, header);
  ParspanRunning outer = frame->running;
  frame->running = (ParspanRunning){.is_final = header->flags & PARSPAN_HEADER_FINAL};
  call_body(frame, header);
  frame->running = outer;
  thread = parspan_gnu_still_recorder(frame);
  if (PARSPAN_UNLIKELY(!thread))
    return;
  if (PARSPAN_UNLIKELY(header->flags & PARSPAN_HEADER_DETACHES))
    parspan_emit1(thread, PARSPAN_EVENT_DETACH, parspan_gnu_event_key(header->filled[0]));
  else
    parspan_emit(thread, PARSPAN_EVENT_END);
  if (!id && outer.activity == PARSPAN_WAITS) /* the reader takes its parent to be running again */
    parspan_emit_if(thread, PARSPAN_EVENT_WAIT, true);
}

void parspan_gnu_run_task(void *header) {
  run(header, ((ParspanTaskHeader *)header)->id);
}

void parspan_gnu_run_as(ParspanTaskHeader *header, uint64_t id) {
  run(header, id);
}

void parspan_gnu_submit(const ParspanRuntime *runtime, ParspanFrame *frame,
                        ParspanTaskHeader *header, void **dependences) {
  bool is_called = header->flags & PARSPAN_HEADER_CALLED;
  bool may_wait = dependences || header->flags & PARSPAN_HEADER_DETACHES;
  if (is_called && may_wait) {
    parspan_gnu_await(runtime, frame, dependences);
    header->flags |= PARSPAN_HEADER_AWAITS;
  } else if (!is_called) {
    header->id = spawn(runtime, header->site, dependences);
    frame->running.activity = may_wait ? PARSPAN_MAY_WAIT : PARSPAN_IN_PROGRAM;
  }
}

static void prepare(ParspanTaskRequest *request, void **dependences) {
  ParspanTaskHeader *header = &request->header;
  if (header->flags & PARSPAN_HEADER_CALLED) {
    parspan_gnu_submit(request->runtime, request->frame, header, dependences);
    return;
  }
  request->spawns = true;
  request->dependences = dependences;
  header->flags |= request->copy ? 0 : PARSPAN_HEADER_DISCARDS;
  if (dependences || header->flags & PARSPAN_HEADER_DETACHES) {
    parspan_emit(parspan_thread, PARSPAN_EVENT_TICK);
    request->frame->running.activity = PARSPAN_MAY_WAIT;
  }
}

/* Kept apart, so that a recursion of plain tasks does not have its room on the stack. */
PARSPAN_OTHER_CASES static void create_by_copy(ParspanRuntime *runtime, ParspanTaskHeader *header,
                                               void *data, ParspanGnuCopy *copy, long size,
                                               long alignment, bool may_defer, unsigned flags,
                                               void **dependences, int priority, void *event) {
  ParspanTaskRequest request = {.header = *header,
                                .runtime = runtime,
                                .frame = parspan_omp.frame,
                                .data = data,
                                .copy = copy,
                                .size = (size_t)size};
  prepare(&request, dependences);
  PARSPAN_REAL(GOMP_task, runtime)
  (parspan_gnu_run_task, &request, parspan_gnu_copy, header->offset + size, alignment, may_defer,
   flags, dependences, priority, event);
}

/* libgomp drops a cancelled task without a word, unless a function has copied its data. So where a
 * spawned task can be cancelled, ours copies it, and call_body() drops it. Only libgomp can drop a
 * detached one, whose event would otherwise be waited for. */
static inline bool must_see_end(const ParspanRuntime *runtime, const ParspanTaskHeader *header) {
  return !(header->flags & (PARSPAN_HEADER_CALLED | PARSPAN_HEADER_DETACHES)) &&
         PARSPAN_ASK(omp_get_cancellation, runtime);
}

/* Older compilers pass fewer arguments, and `flags` then says that the rest are not to be read. */
PARSPAN_OTHER_CASES static void create(ParspanGnuBody *body, void *data, ParspanGnuCopy *copy,
                                       long size, long alignment, bool may_defer, unsigned flags,
                                       void **dependences, int priority, void *event,
                                       const void *caller) {
  ParspanRuntime *runtime = parspan_gnu_runtime(body);
  ParspanFrame *frame = parspan_gnu_frame(runtime);
  if (!frame) {
    if (!parspan_is_libgomp(runtime))
      parspan_omp.hints.task = (ParspanPlace){.call = caller, .body = body};
    PARSPAN_REAL(GOMP_task, runtime)
    (body, data, copy, size, alignment, may_defer, flags, dependences, priority, event);
    return;
  }
  uint32_t site = parspan_site(PARSPAN_SITE_TASK, &(ParspanPlace){.call = caller, .body = body});
  size_t aligned = parspan_gnu_alignment(alignment);
  size_t offset = parspan_align_up(sizeof(ParspanTaskHeader), aligned);
  ParspanTaskHeader *header = PARSPAN_ALLOCA_ALIGNED(offset + (copy ? 0 : size), aligned);
  *header = parspan_gnu_header(frame, body, site, may_defer, flags);
  header->offset = (uint32_t)offset;
  dependences = flags & PARSPAN_GNU_DEPENDS ? dependences : NULL;
  if (PARSPAN_UNLIKELY(flags & PARSPAN_GNU_DETACHES)) {
    header->flags |= PARSPAN_HEADER_DETACHES;
    header->n_filled = data && !copy;
    frame->never_idles = false;
  }
  if (copy || must_see_end(runtime, header)) {
    create_by_copy(runtime, header, data, copy, size, (long)aligned, may_defer, flags, dependences,
                   priority, event);
  } else {
    if (data)
      memcpy((char *)header + offset, data, (size_t)size);
    parspan_gnu_submit(runtime, frame, header, dependences);
    PARSPAN_REAL(GOMP_task, runtime)
    (parspan_gnu_run_task, header, NULL, (long)offset + size, (long)aligned, may_defer, flags,
     dependences, priority, event);
  }
  if (frame->running.activity != PARSPAN_IN_PROGRAM)
    parspan_gnu_resume(frame);
}

/* The commonest kind of task needs less of a header. */
typedef struct {
  ParspanGnuBody *body;
  uint64_t id;
  uint32_t data[16];
} PlainTask;

static void run_plain(void *data) {
  PlainTask *task = data;
  ParspanFrame *frame = parspan_omp.frame;
  ParspanThread *thread = parspan_omp_recorder();
  if (PARSPAN_UNLIKELY(!thread)) {
    task->body(task->data);
    return;
  }
  begin(thread, frame, task->id);
  ParspanRunning outer = frame->running;
  frame->running = (ParspanRunning){0};
  task->body(task->data);
  frame->running = outer;
  if (PARSPAN_LIKELY(thread = parspan_gnu_still_recorder(frame)))
    parspan_emit_last(thread, PARSPAN_EVENT_END);
}

/* The program has only just stored its data, and a wider load would have to wait for the stores. */
static inline void copy_words(uint32_t *to, const char *from, size_t size) {
  for (size_t i = 0; i < size / sizeof *to; i++) {
    uint32_t word;
    memcpy(&word, from + i * sizeof word, sizeof word);
    PARSPAN_KEEP_IN_REGISTER(word);
    to[i] = word;
  }
}

void GOMP_task(ParspanGnuBody *body, void *data, ParspanGnuCopy *copy, long size, long alignment,
               bool may_defer, unsigned flags, void **dependences, int priority, void *event) {
  ParspanRuntime *runtime = __atomic_load_n(&parspan_gnu_abi.global, __ATOMIC_ACQUIRE);
  const ParspanFrame *frame = parspan_omp.frame;
  ParspanThread *thread = parspan_thread;
  PlainTask task;
  uint32_t site = 0;
  uint8_t *at;
  if (thread && frame && frame->runtime == runtime && frame->spawns_plainly &&
      !frame->running.is_final && may_defer && !copy &&
      !(flags & (PARSPAN_GNU_FINAL | PARSPAN_GNU_DEPENDS | PARSPAN_GNU_DETACHES)) &&
      (size_t)size <= sizeof task.data && size % sizeof *task.data == 0 &&
      (size_t)alignment <= _Alignof(PlainTask))
    parspan_site_find(PARSPAN_SITE_TASK, &(ParspanPlace){.call = PARSPAN_CALLER(), .body = body},
                      &site);
  if (PARSPAN_UNLIKELY(!site || !parspan_event_try_open(thread, PARSPAN_EVENT_SPAWN, &at))) {
    create(body, data, copy, size, alignment, may_defer, flags, dependences, priority, event,
           PARSPAN_CALLER());
    return;
  }
  parspan_event_commit(thread, parspan_varint_put(at, site));
  task.body = body;
  task.id = parspan_issue_id(thread);
  copy_words(task.data, data, (size_t)size);
  PARSPAN_REAL(GOMP_task, runtime)
  (run_plain, &task, NULL, (long)offsetof(PlainTask, data) + size, _Alignof(PlainTask), true, flags,
   NULL, priority, NULL);
}

static void do_nothing(void *data) {}

void parspan_gnu_spawn_empty(ParspanRuntime *runtime, const void *caller, void **dependences) {
  ParspanFrame *frame = parspan_omp.frame;
  ParspanTaskHeader header =
      parspan_gnu_header(frame, do_nothing, parspan_site_at(PARSPAN_SITE_TASK, caller), true, 0);
  header.offset = sizeof header;
  create_by_copy(runtime, &header, NULL, NULL, 0, _Alignof(ParspanTaskHeader), true,
                 PARSPAN_GNU_DEPENDS, dependences, 0, NULL);
  parspan_gnu_resume(frame);
}
