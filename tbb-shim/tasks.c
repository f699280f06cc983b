/* Submitting and running tasks. A submitted task gets our virtual table, and its own back when it
 * starts. A proxy task would be simpler, but a program can ask for its running task. */
#include "state.h"

/* Time in the library beyond this share of the recorder's long interval is worth two events. */
#define SLOW_SPAWN_DIVISOR 25
/* Threads number the lives of their groups from points this far apart. */
#define LIFE_STRIDE 97
#define UNUSED_SLOT (UINT16_MAX - 2)

typedef enum {
  BY_SPAWN,
  BY_ENQUEUE,
  BY_GRAPH,
} Way;

/* The library's own tasks are its own business: a pipeline's stages, say. One that is hooked
 * already is being put back, to make way for a task of higher priority. */
bool parspan_task_is_programs(const TbbTask *task) {
  return !parspan_task_is_hooked(task) && !parspan_address_is_in_runtime(task->methods);
}

static ParspanTaskClass *class_to_hook(const TbbTask *task) {
  ParspanTaskClass *class = task->our_word || task->our_split ? NULL : parspan_class_of(task);
  if (!class)
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0,
                   "oneTBB tasks of a kind that was not recognised, whose work is missing too");
  return class;
}

static inline void hook(ParspanThread *thread, TbbTask *task, const ParspanTaskClass *class) {
  task->our_word = parspan_issue_id(thread);
  task->methods = &class->methods;
  if (task == parspan_tbb.outside.object)
    parspan_tbb.outside.object = NULL;
}

static inline void begin_life(const ParspanThread *thread, TbbWait *wait) {
  uint16_t life = (uint16_t)(1 + (parspan_tbb.groups++ + thread->stream * LIFE_STRIDE) % UINT8_MAX);
  if (parspan_is_alone())
    wait->our_life = life;
  else
    __atomic_compare_exchange_n(&wait->our_life, &(uint16_t){0}, life, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
}

PARSPAN_INLINE void spawn_into(ParspanThread *thread, uint32_t site, const TbbWait *wait) {
  if (wait && !__atomic_load_n(&wait->our_life, __ATOMIC_RELAXED))
    begin_life(thread, (TbbWait *)wait);
  parspan_emit_spawn_group(thread, site, parspan_group_token(wait, 0));
}

/* An algorithm's own tasks are new from its allocator, or run in its context and show no counter.
 * `caller` is NULL for a task that the running one returned. Returns whether the task is to be run
 * at once. */
static bool submit(ParspanThread *thread, TbbTask *task, const TbbContext *context, Way way,
                   const void *caller) {
  ParspanTaskClass *class = class_to_hook(task);
  if (!class)
    return false;
  parspan_tbb.last_class = class;
  const ParspanTbbFrame *frame = parspan_tbb.frame;
  bool is_returned = frame && !caller;
  bool in_graph = frame && frame->class->is_graph;
  bool is_latest = task == parspan_tbb.outside.object;
  bool in_algorithm = way == BY_SPAWN && frame && frame->context == context &&
                      (!is_latest || is_returned || class->is_scan);
  bool is_split = in_algorithm &&
                  (task == parspan_tbb.inside[0].object || task == parspan_tbb.inside[1].object);
  bool inherits = is_split || (in_algorithm && class->is_scan) || (is_returned && in_graph);
  const TbbWait *wait =
      inherits ? NULL : parspan_task_find_wait(class, task, context, way == BY_GRAPH);
  if (!wait && in_algorithm) {
    parspan_emit(thread, PARSPAN_EVENT_SPAWN_PART);
  } else if (is_returned) { /* no line made it, so it is a part of the task that returned it */
    spawn_into(thread, 0, wait);
  } else {
    ParspanSiteKind kind = way == BY_GRAPH ? PARSPAN_SITE_GRAPH : PARSPAN_SITE_TASK;
    spawn_into(thread, parspan_tbb_site(kind, caller, (const void *)class->real->execute), wait);
  }
  if (!class->is_graph && (way == BY_GRAPH || (inherits && in_graph)))
    class->is_graph = true;
  hook(thread, task, class);
  /* A step that was made earlier is handed on by the last of its inputs, which hides the others. */
  if (is_returned && !is_split && !is_latest && !in_graph && task != frame->task)
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_LAST_ARRIVAL, 0);
  bool run_now = is_split && class == frame->class && parspan_split_note(thread, task);
  if (!frame || task != frame->task) /* one that spawns itself may go on to return a new one */
    parspan_tbb.inside[0].object = parspan_tbb.inside[1].object = NULL;
  return run_now;
}

/* What submit() comes to for a task group's new task, if the last one was of the same class.
 * Returns false for any other. */
PARSPAN_INLINE bool submit_alike(ParspanThread *thread, TbbTask *task, const void *caller) {
  ParspanTaskClass *class = parspan_tbb.last_class;
  if (task != parspan_tbb.outside.object || !class || !parspan_class_is_for(class, task->methods) ||
      class->is_scan || task->our_word || task->our_split)
    return false;
  ParspanRoute route;
  __atomic_load(&class->route, &route, __ATOMIC_RELAXED);
  const TbbWait *wait = parspan_route_follow(route, task);
  if (!wait)
    return false;
  spawn_into(thread,
             parspan_tbb_site(PARSPAN_SITE_TASK, caller, (const void *)class->real->execute), wait);
  hook(thread, task, class);
  parspan_tbb.inside[0].object = parspan_tbb.inside[1].object = NULL;
  return true;
}

void parspan_task_submit_root(ParspanThread *thread, TbbTask *task, const TbbContext *context,
                              const TbbWait *wait, const void *caller) {
  ParspanTaskClass *class = class_to_hook(task);
  if (!class)
    return;
  const void *body = (const void *)class->real->execute;
  uint32_t divided_among = task == parspan_tbb.outside.object ? parspan_tbb.divided_among : 0;
  ParspanSiteKind kind =
      parspan_task_is_function(class, task, context, wait) ? PARSPAN_SITE_TASK : PARSPAN_SITE_LOOP;
  spawn_into(thread, parspan_tbb_site(kind, caller, body), wait);
  hook(thread, task, class);
  if (divided_among)
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_PARTITIONED, divided_among);
  if (class->is_scan && !parspan_tbb_settings()->split_reductions)
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_LAZY_SCAN, 0);
}

/* Starting a worker takes a hundred times as long as a spawn, and is not the program's work. */
static inline void end_submission(ParspanThread *thread) {
  if (!thread || (parspan_tbb.has_submitted && parspan_is_alone()))
    return;
  parspan_tbb.has_submitted = true;
  if (parspan_arch_ticks() - thread->last_ticks > thread->long_ticks / SLOW_SPAWN_DIVISOR) {
    parspan_event_commit(thread,
                         parspan_event_open_at(thread, PARSPAN_EVENT_MANAGE, thread->last_ticks));
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
  }
}

/* Where the global scope has a runtime, the task need not be asked for its own. */
static inline ParspanRuntime *runtime_for(const TbbTask *task, const void *caller) {
  ParspanRuntime *runtime = __atomic_load_n(&parspan_tbb_abi.global, __ATOMIC_ACQUIRE);
  return runtime ? runtime
                 : parspan_tbb_runtime(parspan_task_is_hooked(task) ? caller : task->methods);
}

#define WRAP_SUBMISSION(symbol, name, way, in_context, parameters, ...)                            \
  PARSPAN_TBB_WRAPPER(symbol, void, name, parameters) {                                            \
    ParspanRuntime *runtime = runtime_for(task, PARSPAN_CALLER());                                 \
    ParspanThread *thread = parspan_thread;                                                        \
    bool is_usual = (way) == BY_SPAWN && thread && runtime->observed;                              \
    if (!is_usual || !submit_alike(thread, task, PARSPAN_CALLER())) {                              \
      thread = parspan_task_is_programs(task) ? parspan_tbb_recorder(runtime) : NULL;              \
      if (thread && submit(thread, task, in_context, way, PARSPAN_CALLER())) {                     \
        parspan_run_now(runtime, task, in_context);                                                \
        return;                                                                                    \
      }                                                                                            \
    }                                                                                              \
    PARSPAN_TBB_REAL(symbol, name, runtime)(__VA_ARGS__);                                          \
    end_submission(thread);                                                                        \
  }

WRAP_SUBMISSION(TBB_SPAWN, tbb_spawn, BY_SPAWN, context, (TbbTask * task, TbbContext *context),
                task, context)
WRAP_SUBMISSION(TBB_SPAWN_TO_SLOT, tbb_spawn_to_slot, BY_SPAWN, context,
                (TbbTask * task, TbbContext *context, uint16_t slot), task, context, slot)
WRAP_SUBMISSION(TBB_SUBMIT, tbb_submit, BY_GRAPH, context,
                (TbbTask * task, TbbContext *context, void *arena, uintptr_t critical), task,
                context, arena, critical)
WRAP_SUBMISSION(TBB_ENQUEUE, tbb_enqueue, BY_ENQUEUE, NULL, (TbbTask * task, void *arena), task,
                arena)
WRAP_SUBMISSION(TBB_ENQUEUE_IN_CONTEXT, tbb_enqueue_in_context, BY_ENQUEUE, context,
                (TbbTask * task, TbbContext *context, void *arena), task, context, arena)

typedef struct {
  ParspanTbbFrame frame;
  ParspanTbbFrame *outer;
  bool has_returned;
  TbbTask *next; /* what it returned, for the scheduler to run at once */
} Run;

/* The scheduler goes on to cancel a task that threw, and only that counts its joins down. */
__attribute__((cold)) static void await_cancellation(ParspanThread *thread, const Run *run) {
  parspan_emit(thread, PARSPAN_EVENT_SUSPEND);
  hook(thread, run->frame.task, run->frame.class);
  run->frame.task->our_split = run->frame.split;
}

__attribute__((noinline)) static void hand_on(ParspanThread *thread, const Run *run) {
  if (run->next && parspan_task_is_programs(run->next))
    submit(thread, run->next, run->frame.context, BY_SPAWN, NULL);
  if (run->frame.split)
    parspan_split_leave(thread, &run->frame);
}

/* Also on the way out of an exception. The task has usually freed itself by now. */
PARSPAN_AFTER_LIBRARY static void end_run(Run *run) {
  ParspanThread *thread = parspan_thread;
  if (thread && !run->has_returned && run->frame.task->methods == run->frame.class->real &&
      !run->frame.has_joined) {
    await_cancellation(thread, run);
  } else if (thread) {
    if (PARSPAN_UNLIKELY(run->next || run->frame.split))
      hand_on(thread, run);
    parspan_emit(thread, PARSPAN_EVENT_END);
    parspan_tbb.scheduling = thread->cursor;
  }
  parspan_frame_set(run->outer);
}

PARSPAN_INLINE TbbTask *run_task(TbbTask *task, TbbExecution *execution, bool cancel) {
  const ParspanTaskClass *class =
      (const void *)((const char *)task->methods - offsetof(ParspanTaskClass, methods));
  __attribute__((cleanup(end_run)))
  Run run = {{task, class, execution->context}, parspan_tbb.frame};
  uint64_t id = task->our_word;
  parspan_split_enter(&run.frame, task->our_split);
  task->methods = class->real;
  task->our_word = 0;
  task->our_split = NULL;
  parspan_tbb.outside.object = NULL;
  /* A scan makes its two passes only over ranges that it believes were stolen. */
  if (class->is_scan && parspan_tbb_settings()->split_reductions)
    execution->original_slot = UNUSED_SLOT;
  ParspanThread *thread = parspan_tbb_worker();
  parspan_frame_set(&run.frame);
  if (thread)
    parspan_emit_begin_if(thread, id, parspan_tbb_is_prompt(thread));
  run.next = (cancel ? class->real->cancel : class->real->execute)(task, execution);
  run.has_returned = true;
  return run.next;
}

TbbTask *parspan_task_execute(TbbTask *task, TbbExecution *execution) {
  return run_task(task, execution, false);
}

TbbTask *parspan_task_cancel(TbbTask *task, TbbExecution *execution) {
  return run_task(task, execution, true);
}
