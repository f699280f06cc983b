#include "submit.h"

/* Time in the library beyond this share of the recorder's long interval is worth two events. */
#define SLOW_SPAWN_DIVISOR 25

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

static inline uint8_t next_life(void) {
  uint8_t next = parspan_tbb.last_life + 1;
  return parspan_tbb.last_life = next + !next;
}

/* The token for a spawn. A group's first task begins its life. */
__attribute__((nonnull)) PARSPAN_INLINE uint64_t spawn_token(const TbbWait *wait) {
  TbbWait *group = (TbbWait *)wait;
  if (PARSPAN_UNLIKELY(!parspan_is_alone())) {
    if (!__atomic_load_n(&group->our_life, __ATOMIC_RELAXED))
      __atomic_compare_exchange_n(&group->our_life, &(uint16_t){0}, next_life(), false,
                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return parspan_group_token(wait, 0);
  }
  if (PARSPAN_LIKELY(!group->our_life))
    group->our_life = next_life();
  return parspan_group_token_alone(wait, 0);
}

void parspan_spawn_into(ParspanThread *thread, uint32_t site, const TbbWait *wait) {
  parspan_emit_spawn_group(thread, site, wait ? spawn_token(wait) : 0);
}

static uint32_t find_site(const ParspanThread *thread, const ParspanTaskClass *class, Way way,
                          ParspanCall call) {
  const void *body = (const void *)class->real->execute;
  uint32_t site =
      parspan_tbb_site(way == BY_GRAPH ? PARSPAN_SITE_GRAPH : PARSPAN_SITE_TASK, call, body);
  ParspanRecentCall *slot = parspan_call_slot(call.address, body);
  ParspanRoute route;
  __atomic_load(&class->route, &route, __ATOMIC_RELAXED);
  if (way == BY_SPAWN && !class->is_scan && !class->may_be_ordered &&
      parspan_route_is_direct(route) && thread == parspan_tbb.settled &&
      parspan_call_is_known(slot, thread, call, body)) {
    slot->real = class->real;
    slot->hooked = &class->methods;
    slot->destructor = class->methods.destructors[1];
    slot->route = route;
  }
  return site;
}

/* An algorithm's own tasks are new from its allocator, or run in its context and show no counter.
 * `call` is empty for a task that the running one returned. Returns whether the task is to be run
 * at once. */
static bool submit(ParspanThread *thread, TbbTask *task, const TbbContext *context, Way way,
                   ParspanCall call) {
  ParspanTaskClass *class = class_to_hook(task);
  if (!class || (class->duty && parspan_flow_submit(thread, task, class, call.address)))
    return false;
  ParspanTbbFrame *frame = parspan_tbb.frame;
  bool is_returned = frame && !call.address && !(class->duty && !frame->class->is_graph);
  way = class->duty ? BY_GRAPH : way;
  bool in_graph = frame && frame->class->is_graph;
  bool is_latest = task == parspan_tbb.outside.object;
  bool in_algorithm = way == BY_SPAWN && frame && frame->context == context &&
                      (!is_latest || is_returned || class->is_scan);
  bool is_split = in_algorithm &&
                  (task == parspan_tbb.inside[0].object || task == parspan_tbb.inside[1].object);
  bool inherits = is_split || (in_algorithm && class->is_scan) || (is_returned && in_graph);
  const TbbWait *wait =
      inherits ? NULL : parspan_task_find_wait(class, task, context, way == BY_GRAPH);
  if (is_split && class == frame->class && frame->is_in_range)
    parspan_range_split(thread, frame, task);
  if (!wait && in_algorithm) {
    parspan_emit(thread, PARSPAN_EVENT_SPAWN_PART);
  } else if (is_returned) { /* no line made it, so it is a part of the task that returned it */
    parspan_spawn_into(thread, 0, wait);
  } else {
    parspan_spawn_into(thread, find_site(thread, class, way, call), wait);
  }
  if (!class->is_graph && (way == BY_GRAPH || (inherits && in_graph)))
    class->is_graph = true;
  parspan_task_hook(thread, task, class);
  /* A step that was made earlier is handed on by the last of its inputs, which hides the others.
   * A task that set_task_order() has named may also have predecessors that ended long ago.
   * A graph's task that is not followed counts as a part of its maker if it has no line. */
  if ((is_returned && !is_split && !is_latest && !in_graph && task != frame->task) ||
      (class->may_be_ordered && task->members[0]) || (way == BY_GRAPH && !in_graph))
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_LAST_ARRIVAL, 0);
  bool run_now = is_split && class == frame->class && parspan_split_note(thread, task);
  if (!frame || task != frame->task) /* one that spawns itself may go on to return a new one */
    parspan_tbb.inside[0].object = parspan_tbb.inside[1].object = NULL;
  return run_now;
}

/* The slot of a call that has made such a task group's task before, or NULL. */
PARSPAN_INLINE const ParspanRecentCall *find_earlier(const ParspanThread *thread,
                                                     const TbbTask *task, const void *caller) {
  const ParspanRecentCall *slot = parspan_call_slot(caller, (const void *)task->methods->execute);
  PARSPAN_KEEP_IN_REGISTER(slot);
  return PARSPAN_UNLIKELY(task != parspan_tbb.outside.object) ||
                 PARSPAN_UNLIKELY(slot->real != task->methods) ||
                 PARSPAN_UNLIKELY(slot->destructor != task->methods->destructors[1]) ||
                 PARSPAN_UNLIKELY(slot->caller != caller) ||
                 PARSPAN_UNLIKELY(slot->thread != thread)
             ? NULL
             : slot;
}

/* What submit() comes to for such a task, once its event is open. */
PARSPAN_INLINE void submit_again(ParspanThread *thread, TbbTask *task,
                                 const ParspanRecentCall *slot, const TbbWait *wait, uint8_t *at) {
  parspan_event_commit_group(thread, parspan_varint_put(at, slot->site), spawn_token(wait));
  task->our_word = parspan_issue_id(thread);
  task->methods = slot->hooked;
  parspan_tbb.outside.object = NULL;
}

void parspan_task_submit_returned(ParspanThread *thread, TbbTask *task, const TbbContext *context) {
  if (parspan_task_is_programs(task))
    submit(thread, task, context, BY_SPAWN, (ParspanCall){0});
}

void parspan_task_submit_root(ParspanThread *thread, TbbTask *task, const TbbContext *context,
                              const TbbWait *wait, ParspanCall call) {
  ParspanTaskClass *class = class_to_hook(task);
  if (!class)
    return;
  const void *body = (const void *)class->real->execute;
  size_t size = task == parspan_tbb.outside.object ? parspan_tbb.outside.size : 0;
  uint32_t divided_among = size ? parspan_tbb.divided_among : 0;
  ParspanSiteKind kind =
      parspan_task_is_function(class, task, context, wait) ? PARSPAN_SITE_TASK : PARSPAN_SITE_LOOP;
  parspan_spawn_into(thread, parspan_tbb_site(kind, call, body), wait);
  parspan_task_hook(thread, task, class);
  if (class->is_scan && !parspan_tbb_settings()->split_reductions)
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_LAZY_SCAN, 0);
  if (kind == PARSPAN_SITE_LOOP)
    parspan_range_announce(thread, class, task, size, divided_among);
}

/* Starting a worker takes a hundred times as long as a spawn, and is not the program's work. */
static void end_submission(ParspanThread *thread) {
  if (parspan_arch_ticks() - thread->last_ticks > thread->long_ticks / SLOW_SPAWN_DIVISOR) {
    parspan_event_commit(thread,
                         parspan_event_open_at(thread, PARSPAN_EVENT_MANAGE, thread->last_ticks));
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
  }
}

/* The library sets itself up at a thread's first submission. */
static void settle(ParspanThread *thread, const ParspanRuntime *runtime) {
  if (!parspan_is_alone() || !parspan_tbb.has_submitted)
    end_submission(thread);
  parspan_tbb.has_submitted = true;
  if (runtime == parspan_tbb_global_runtime())
    parspan_tbb.settled = thread;
}

/* Where the global scope has a runtime, the task need not be asked for its own. */
static inline ParspanRuntime *runtime_for(const TbbTask *task, const void *caller) {
  ParspanRuntime *runtime = parspan_tbb_global_runtime();
  return runtime ? runtime
                 : parspan_tbb_runtime(parspan_task_is_hooked(task) ? caller : task->methods);
}

#define UNPACK(...) __VA_ARGS__

#define DEFINE_SUBMISSION(symbol, name, way, in_context, parameters, ...)                          \
  PARSPAN_EXPORT void name parameters __asm__(symbol);                                             \
  PARSPAN_OTHER_CASES static void name##_any(UNPACK parameters, ParspanCall call) {                \
    ParspanRuntime *runtime = runtime_for(task, call.address);                                     \
    ParspanThread *thread = parspan_task_is_programs(task) ? parspan_tbb_recorder(runtime) : NULL; \
    if (thread && submit(thread, task, in_context, way, call)) {                                   \
      parspan_run_now(runtime, task, in_context);                                                  \
      return;                                                                                      \
    }                                                                                              \
    PARSPAN_TBB_REAL(symbol, name, runtime)(__VA_ARGS__);                                          \
    if (thread)                                                                                    \
      settle(thread, runtime);                                                                     \
  }

#define WRAP_SUBMISSION(symbol, name, way, in_context, parameters, ...)                            \
  DEFINE_SUBMISSION(symbol, name, way, in_context, parameters, __VA_ARGS__)                        \
  void name parameters {                                                                           \
    name##_any(__VA_ARGS__, PARSPAN_CALL());                                                       \
  }

DEFINE_SUBMISSION(TBB_SPAWN, tbb_spawn, BY_SPAWN, context, (TbbTask * task, TbbContext *context),
                  task, context)

PARSPAN_INLINE void hand_over(TbbTask *task, TbbContext *context) {
  PARSPAN_TBB_REAL(TBB_SPAWN, tbb_spawn, parspan_tbb_global_runtime())(task, context);
  if (!parspan_is_alone())
    end_submission(parspan_thread);
}

/* Where the way to the call must be checked, or the event cannot be written inline. */
PARSPAN_OTHER_CASES static void spawn_again(TbbTask *task, TbbContext *context, ParspanCall call,
                                            const ParspanRecentCall *slot, uint64_t now) {
  ParspanThread *thread = parspan_thread;
  const TbbWait *wait = parspan_route_follow(&slot->route, task);
  if (!wait || !parspan_call_is_known(slot, thread, call, slot->body)) {
    tbb_spawn_any(task, context, call);
    return;
  }
  submit_again(thread, task, slot, wait,
               parspan_event_open_at(thread, PARSPAN_EVENT_SPAWN_GROUP, now));
  hand_over(task, context);
}

void tbb_spawn(TbbTask *task, TbbContext *context) {
  /* First, since reading the clock can wait for earlier loads, and those below are a long chain. */
  uint64_t now = parspan_arch_ticks();
  ParspanThread *thread = parspan_thread;
  const ParspanRecentCall *slot = find_earlier(thread, task, PARSPAN_CALLER());
  if (PARSPAN_UNLIKELY(!slot)) {
    tbb_spawn_any(task, context, PARSPAN_CALL());
    return;
  }
  const TbbWait *wait = parspan_route_follow(&slot->route, task);
  uint8_t *at;
  if (PARSPAN_UNLIKELY(!wait || now >= slot->trusted_ticks ||
                       !parspan_event_try_open_at(thread, PARSPAN_EVENT_SPAWN_GROUP, now, &at))) {
    spawn_again(task, context, PARSPAN_CALL(), slot, now);
    return;
  }
  submit_again(thread, task, slot, wait, at);
  hand_over(task, context);
}

WRAP_SUBMISSION(TBB_SPAWN_TO_SLOT, tbb_spawn_to_slot, BY_SPAWN, context,
                (TbbTask * task, TbbContext *context, uint16_t slot), task, context, slot)
WRAP_SUBMISSION(TBB_SUBMIT, tbb_submit, BY_GRAPH, context,
                (TbbTask * task, TbbContext *context, void *arena, uintptr_t critical), task,
                context, arena, critical)
WRAP_SUBMISSION(TBB_ENQUEUE, tbb_enqueue, BY_ENQUEUE, NULL, (TbbTask * task, void *arena), task,
                arena)
WRAP_SUBMISSION(TBB_ENQUEUE_IN_CONTEXT, tbb_enqueue_in_context, BY_ENQUEUE, context,
                (TbbTask * task, TbbContext *context, void *arena), task, context, arena)
