/* Every way in which a task gives its thread to the library for a while. */
#include "submit.h"

/* The size of a task_group_context. All zero, it is one that is not cancelled. */
#define CONTEXT_SIZE 128

static inline void count_wait(TbbWait *group) {
  if (PARSPAN_UNLIKELY(__atomic_load_n(&group->our_waits, __ATOMIC_RELAXED) >= 2))
    return;
  if (PARSPAN_LIKELY(parspan_is_alone()))
    group->our_waits++;
  else
    __atomic_add_fetch(&group->our_waits, 1, __ATOMIC_RELAXED);
}

/* `thread` has logged its SUSPEND. */
PARSPAN_INLINE ParspanAway leave(ParspanThread *thread, TbbWait *group) {
  ParspanAway away = {.frame = parspan_tbb.frame, .group = group};
  parspan_frame_set_for(thread ? thread : parspan_thread, NULL);
  parspan_tbb.outside.object = NULL;
  if (thread) {
    if (group)
      count_wait(group);
    away.id = parspan_issue_id(thread);
    parspan_tbb.scheduling = group ? thread->cursor : NULL;
  }
  return away;
}

PARSPAN_AFTER_LIBRARY ParspanAway parspan_away_leave(ParspanThread *thread, TbbWait *group) {
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_SUSPEND);
  ParspanAway away = leave(thread, group);
  if (!parspan_tbb.has_submitted)
    parspan_tbb.scheduling = NULL;
  return away;
}

PARSPAN_AFTER_LIBRARY void parspan_away_go_on(uint64_t id, ParspanTbbFrame *frame,
                                              const TbbWait *group) {
  ParspanThread *thread = id ? parspan_tbb_worker() : NULL;
  parspan_tbb.outside.object = NULL;
  parspan_frame_set(frame);
  if (thread)
    parspan_emit_continue(thread, id, parspan_group_token(group, 1),
                          group && parspan_tbb_is_prompt(thread));
}

/* The same for a task that is being recorded, and has waited for a group. */
PARSPAN_AFTER_LIBRARY static void go_on_after(uint64_t id, ParspanTbbFrame *frame,
                                              const TbbWait *group) {
  ParspanThread *thread = parspan_thread;
  if (PARSPAN_UNLIKELY(!thread) || PARSPAN_UNLIKELY(!parspan_tbb_is_prompt(thread)) ||
      PARSPAN_UNLIKELY(
          !parspan_try_continue_promptly(thread, id, parspan_group_token_alone(group, 1)))) {
    parspan_away_go_on(id, frame, group);
    return;
  }
  parspan_tbb.outside.object = NULL;
  parspan_frame_set_for(thread, frame);
}

PARSPAN_INLINE void return_after(const ParspanAway *away) {
  go_on_after(away->id, away->frame, away->group);
}

/* The library waits inside its own entry points too, where the task has left already. */
static ParspanThread *recorder_for(ParspanRuntime *runtime, const void *caller) {
  return parspan_module_holds(&runtime->module, caller) ? NULL : parspan_tbb_recorder(runtime);
}

static void wait_anyhow(TbbWait *wait, TbbContext *context, const void *caller);
static void wait_slowly(TbbWait *wait, TbbContext *context, uint64_t now);

__attribute__((nonnull))
PARSPAN_TBB_WRAPPER(TBB_WAIT, void, tbb_wait, (TbbWait * wait, TbbContext *context)) {
  uint64_t now = parspan_arch_ticks();
  ParspanRuntime *runtime = parspan_tbb_global_runtime();
  ParspanThread *thread = parspan_thread;
  if (PARSPAN_UNLIKELY(!thread || thread != parspan_tbb.settled ||
                       parspan_module_holds(&runtime->module, PARSPAN_CALLER()))) {
    wait_anyhow(wait, context, PARSPAN_CALLER());
    return;
  }
  if (PARSPAN_UNLIKELY(!parspan_try_emit_at(thread, PARSPAN_EVENT_SUSPEND, now))) {
    wait_slowly(wait, context, now);
    return;
  }
  __attribute__((cleanup(return_after), unused)) ParspanAway away = leave(thread, wait);
  PARSPAN_TBB_REAL(TBB_WAIT, tbb_wait, runtime)(wait, context);
}

PARSPAN_OTHER_CASES static void wait_slowly(TbbWait *wait, TbbContext *context, uint64_t now) {
  parspan_emit_at(parspan_thread, PARSPAN_EVENT_SUSPEND, now);
  PARSPAN_AWAY away = leave(parspan_thread, wait);
  PARSPAN_TBB_REAL(TBB_WAIT, tbb_wait, parspan_tbb_global_runtime())(wait, context);
}

PARSPAN_OTHER_CASES static void wait_anyhow(TbbWait *wait, TbbContext *context,
                                            const void *caller) {
  ParspanRuntime *runtime = parspan_tbb_runtime(caller);
  PARSPAN_AWAY away = parspan_away_leave(recorder_for(runtime, caller), wait);
  PARSPAN_TBB_REAL(TBB_WAIT, tbb_wait, runtime)(wait, context);
}

PARSPAN_TBB_WRAPPER(TBB_EXECUTE_AND_WAIT, void, tbb_execute_and_wait,
                    (TbbTask * task, TbbContext *context, TbbWait *wait,
                     TbbContext *wait_context)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(task->methods);
  ParspanThread *thread = parspan_task_is_programs(task) ? parspan_tbb_recorder(runtime) : NULL;
  if (thread)
    parspan_task_submit_root(thread, task, context, wait, PARSPAN_CALL());
  PARSPAN_AWAY away = parspan_away_leave(thread, wait);
  PARSPAN_TBB_REAL(TBB_EXECUTE_AND_WAIT, tbb_execute_and_wait, runtime)
  (task, context, wait, wait_context);
}

/* A counter at zero ends the wait as soon as the task returns. The wait has a context of its own,
 * so that an exception goes to the algorithm's own wait, as it would have. */
void parspan_run_now(ParspanRuntime *runtime, TbbTask *task, TbbContext *context) {
  _Alignas(CONTEXT_SIZE) char blank[CONTEXT_SIZE] = {0};
  TbbWait over = {.version = 1};
  PARSPAN_AWAY away = parspan_away_leave(parspan_thread, NULL);
  PARSPAN_TBB_REAL(TBB_EXECUTE_AND_WAIT, tbb_execute_and_wait, runtime)
  (task, context, &over, (TbbContext *)blank);
}

/* Lets a task that is away go on for the length of a block, on whichever thread runs it. */
PARSPAN_AFTER_LIBRARY static void leave_again(ParspanAway **away) {
  **away = parspan_away_leave((*away)->id ? parspan_thread : NULL, NULL);
}

typedef struct {
  TbbDelegate delegate;
  const TbbDelegate *real;
  ParspanAway *away;
} Visit;

static bool visit_arena(const TbbDelegate *delegate) {
  const Visit *visit = (const Visit *)delegate;
  parspan_away_return(visit->away);
  __attribute__((cleanup(leave_again), unused)) ParspanAway *away = visit->away;
  return visit->real->methods->call(visit->real);
}

/* Where the arena has no free slot, one of its own threads runs the caller's code. */
PARSPAN_TBB_WRAPPER(TBB_EXECUTE_IN_ARENA, void, tbb_execute_in_arena,
                    (void *arena, const TbbDelegate *delegate)) {
  static const struct TbbDelegateMethods methods = {.call = visit_arena};
  ParspanRuntime *runtime = parspan_tbb_runtime(delegate->methods);
  PARSPAN_AWAY away = parspan_away_leave(parspan_tbb_recorder(runtime), NULL);
  Visit visit = {.delegate = {&methods}, .real = delegate, .away = &away};
  PARSPAN_TBB_REAL(TBB_EXECUTE_IN_ARENA, tbb_execute_in_arena, runtime)(arena, &visit.delegate);
}

typedef void SuspendCallback(void *data, void *point);

/* The library uses its points again at once, so they cannot name a signal. The program gets the
 * address of this instead, made odd to tell it from them. */
typedef struct {
  SuspendCallback *callback;
  void *data;
  void *point;
  uint64_t key; /* of the signal from whoever resumed it, or 0 */
  ParspanAway away;
} Suspension;

/* The callback is still the task's own code. */
static void call_and_leave(void *data, void *point) {
  Suspension *suspension = data;
  suspension->point = point;
  suspension->callback(suspension->data, (char *)suspension + 1);
  suspension->away = parspan_away_leave(parspan_thread, NULL);
}

PARSPAN_AFTER_LIBRARY static void end_suspension(Suspension *suspension) {
  parspan_away_return(&suspension->away);
  if (suspension->away.id && suspension->key && parspan_thread)
    parspan_emit1(parspan_thread, PARSPAN_EVENT_RECEIVE, suspension->key);
}

PARSPAN_TBB_WRAPPER(TBB_SUSPEND, void, tbb_suspend, (SuspendCallback * callback, void *data)) {
  ParspanRuntime *runtime = parspan_tbb_runtime((const void *)callback);
  __auto_type real = PARSPAN_TBB_REAL(TBB_SUSPEND, tbb_suspend, runtime);
  Suspension suspension = {.callback = callback, .data = data};
  if (!parspan_tbb_recorder(runtime)) {
    real(callback, data);
    return;
  }
  real(call_and_leave, &suspension);
  end_suspension(&suspension);
}

PARSPAN_TBB_WRAPPER(TBB_RESUME, void, tbb_resume, (void *point)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  ParspanThread *thread = recorder_for(runtime, PARSPAN_CALLER());
  if ((uintptr_t)point % 2) {
    Suspension *suspension = (Suspension *)((char *)point - 1);
    point = suspension->point;
    suspension->key = thread ? parspan_tbb_new_key(thread) : 0;
    if (thread)
      parspan_emit1(thread, PARSPAN_EVENT_SIGNAL, suspension->key);
  }
  PARSPAN_TBB_REAL(TBB_RESUME, tbb_resume, runtime)(point);
}

static void end_opaque_wait(ParspanThread **thread) {
  if (*thread)
    parspan_emit(*thread, PARSPAN_EVENT_RESUME);
}

/* A concurrent_bounded_queue that is full or empty. It throws if the queue is aborted. */
PARSPAN_TBB_WRAPPER(TBB_WAIT_FOR_QUEUE, void, tbb_wait_for_queue,
                    (void *monitors, size_t which, ptrdiff_t target, TbbDelegate *condition)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(condition->methods);
  __attribute__((cleanup(end_opaque_wait))) ParspanThread *thread = parspan_thread;
  if (thread)
    parspan_emit1(thread, PARSPAN_EVENT_OPAQUE_WAIT,
                  parspan_tbb_site(PARSPAN_SITE_WAIT, PARSPAN_CALL(), NULL));
  PARSPAN_TBB_REAL(TBB_WAIT_FOR_QUEUE, tbb_wait_for_queue, runtime)
  (monitors, which, target, condition);
}
