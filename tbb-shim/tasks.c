/* Running a hooked task. */
#include "submit.h"

#define UNUSED_SLOT (UINT16_MAX - 2)

typedef struct {
  ParspanTbbFrame frame;
  ParspanTbbFrame *outer;
  TbbTask *next; /* what it returned, for the scheduler to run at once; or THREW */
} Run;

#define THREW ((TbbTask *)1)

static inline const ParspanTaskClass *class_of_hooked(const TbbTask *task) {
  return (const void *)((const char *)task->methods - offsetof(ParspanTaskClass, methods));
}

/* Gives the task its own virtual table back. */
PARSPAN_INLINE void unhook(Run *run, TbbTask *task, const TbbExecution *execution) {
  const ParspanTaskClass *class = class_of_hooked(task);
  run->frame.task = task;
  run->frame.class = class;
  run->frame.context = execution->context;
  run->frame.split = NULL;
  run->frame.has_joined = false;
  run->frame.is_in_range = false;
  run->frame.has_step = false;
  run->outer = parspan_tbb.frame;
  run->next = THREW;
  task->methods = class->real;
  task->our_word = 0;
  parspan_tbb.outside.object = NULL;
}

PARSPAN_INLINE void begin_run(Run *run, TbbTask *task, TbbExecution *execution) {
  uint64_t id = task->our_word;
  unhook(run, task, execution);
  parspan_split_enter(&run->frame, task->our_split);
  task->our_split = NULL;
  /* A scan makes its two passes only over ranges that it believes were stolen. */
  if (run->frame.class->is_scan && parspan_tbb_settings()->split_reductions)
    execution->original_slot = UNUSED_SLOT;
  ParspanThread *thread = parspan_tbb_worker();
  parspan_frame_set_for(thread, &run->frame);
  if (thread)
    parspan_emit_begin_if(thread, id, parspan_tbb_is_prompt(thread));
}

/* The scheduler goes on to cancel a task that threw, and only that counts its joins down. */
static void await_cancellation(ParspanThread *thread, const Run *run) {
  parspan_emit(thread, PARSPAN_EVENT_SUSPEND);
  parspan_task_hook(thread, run->frame.task, run->frame.class);
  run->frame.task->our_split = run->frame.split;
}

PARSPAN_OTHER_CASES static void end_any_run(const Run *run, uint64_t now) {
  ParspanThread *thread = parspan_thread;
  if (thread && run->next == THREW && run->frame.task->methods == run->frame.class->real &&
      !run->frame.has_joined) {
    await_cancellation(thread, run);
  } else if (thread) {
    if (run->next && run->next != THREW)
      parspan_task_submit_returned(thread, run->next, run->frame.context);
    if (run->frame.split)
      parspan_split_leave(thread, &run->frame);
    parspan_emit_at(thread, PARSPAN_EVENT_END,
                    run->next || run->frame.split ? parspan_arch_ticks() : now);
    parspan_tbb.scheduling = thread->cursor;
  }
  parspan_frame_set_for(thread, run->outer);
}

PARSPAN_INLINE void end_run_at(const Run *run, uint64_t now) {
  ParspanThread *thread = parspan_thread;
  if (PARSPAN_UNLIKELY(!thread || ((uintptr_t)run->next | (uintptr_t)run->frame.split) ||
                       !parspan_try_emit_at(thread, PARSPAN_EVENT_END, now))) {
    end_any_run(run, now);
    return;
  }
  parspan_tbb.scheduling = thread->cursor;
  parspan_frame_set_for(thread, run->outer);
}

/* Also on the way out of an exception. The task has usually freed itself by now. */
PARSPAN_AFTER_LIBRARY static void end_run(const Run *run) {
  end_run_at(run, parspan_arch_ticks());
}

static void begin_range(ParspanTbbFrame *frame) {
  if (parspan_thread)
    parspan_range_enter(parspan_thread, frame);
}

PARSPAN_AFTER_LIBRARY static void end_range_and_run(Run *run) {
  uint64_t now = parspan_arch_ticks();
  if (run->frame.is_in_range && run->next != THREW && parspan_thread) {
    parspan_range_leave(parspan_thread, &run->frame, now);
    now = parspan_thread->last_ticks;
  }
  end_run_at(run, now);
}

PARSPAN_OTHER_CASES static TbbTask *execute_any(TbbTask *task, TbbExecution *execution) {
  __attribute__((cleanup(end_range_and_run))) Run run;
  begin_run(&run, task, execution);
  if (parspan_class_care(run.frame.class) == PARSPAN_CARE_RANGE)
    begin_range(&run.frame);
  if (parspan_class_care(run.frame.class) == PARSPAN_CARE_NODE)
    return run.next = parspan_flow_execute(task, execution);
  return run.next = task->methods->execute(task, execution);
}

TbbTask *parspan_task_execute(TbbTask *task, TbbExecution *execution) {
  ParspanThread *thread = parspan_thread;
  if (PARSPAN_UNLIKELY(!thread) || PARSPAN_UNLIKELY(!parspan_tbb_is_prompt(thread)) ||
      PARSPAN_UNLIKELY(task->our_split) ||
      PARSPAN_UNLIKELY(parspan_class_care(class_of_hooked(task))) ||
      PARSPAN_UNLIKELY(!parspan_try_begin_promptly(thread, task->our_word)))
    return execute_any(task, execution);
  __attribute__((cleanup(end_run))) Run run;
  unhook(&run, task, execution);
  parspan_frame_set_for(thread, &run.frame);
  return run.next = task->methods->execute(task, execution);
}

TbbTask *parspan_task_cancel(TbbTask *task, TbbExecution *execution) {
  __attribute__((cleanup(end_run))) Run run;
  begin_run(&run, task, execution);
  return run.next = task->methods->cancel(task, execution);
}
