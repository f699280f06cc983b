/* Running a hooked task. */
#include "submit.h"

#define UNUSED_SLOT (UINT16_MAX - 2)

typedef struct {
  ParspanTbbFrame frame;
  ParspanTbbFrame *outer;
  TbbTask *next; /* what it returned, for the scheduler to run at once; or THREW */
} Run;

#define THREW ((TbbTask *)1)

PARSPAN_OTHER_CASES static void begin_any_run(Run *run, uint64_t id, TbbExecution *execution) {
  parspan_split_enter(&run->frame, run->frame.task->our_split);
  run->frame.task->our_split = NULL;
  /* A scan makes its two passes only over ranges that it believes were stolen. */
  if (run->frame.class->is_scan && parspan_tbb_settings()->split_reductions)
    execution->original_slot = UNUSED_SLOT;
  ParspanThread *thread = parspan_tbb_worker();
  parspan_frame_set_for(thread, &run->frame);
  if (thread)
    parspan_emit_begin_if(thread, id, parspan_tbb_is_prompt(thread));
}

PARSPAN_INLINE void begin_run(Run *run, TbbTask *task, TbbExecution *execution) {
  const ParspanTaskClass *class =
      (const void *)((const char *)task->methods - offsetof(ParspanTaskClass, methods));
  run->frame.task = task;
  run->frame.class = class;
  run->frame.context = execution->context;
  run->frame.split = NULL;
  run->frame.has_joined = false;
  run->outer = parspan_tbb.frame;
  run->next = THREW;
  uint64_t id = task->our_word;
  task->methods = class->real;
  task->our_word = 0;
  parspan_tbb.outside.object = NULL;
  ParspanThread *thread = parspan_thread;
  if (PARSPAN_UNLIKELY(!thread || task->our_split || class->is_scan ||
                       !parspan_tbb_is_prompt(thread) || !parspan_try_begin_promptly(thread, id)))
    begin_any_run(run, id, execution);
  else
    parspan_frame_set_for(thread, &run->frame);
}

/* The scheduler goes on to cancel a task that threw, and only that counts its joins down. */
static void await_cancellation(ParspanThread *thread, const Run *run) {
  parspan_emit(thread, PARSPAN_EVENT_SUSPEND);
  parspan_task_hook(thread, run->frame.task, run->frame.class);
  run->frame.task->our_split = run->frame.split;
}

PARSPAN_OTHER_CASES static void end_any_run(const Run *run) {
  ParspanThread *thread = parspan_thread;
  if (thread && run->next == THREW && run->frame.task->methods == run->frame.class->real &&
      !run->frame.has_joined) {
    await_cancellation(thread, run);
  } else if (thread) {
    if (run->next && run->next != THREW)
      parspan_task_submit_returned(thread, run->next, run->frame.context);
    if (run->frame.split)
      parspan_split_leave(thread, &run->frame);
    parspan_emit(thread, PARSPAN_EVENT_END);
    parspan_tbb.scheduling = thread->cursor;
  }
  parspan_frame_set_for(thread, run->outer);
}

/* Also on the way out of an exception. The task has usually freed itself by now. */
PARSPAN_AFTER_LIBRARY static void end_run(const Run *run) {
  uint64_t now = parspan_arch_ticks();
  ParspanThread *thread = parspan_thread;
  if (PARSPAN_UNLIKELY(!thread || ((uintptr_t)run->next | (uintptr_t)run->frame.split) ||
                       !parspan_try_emit_at(thread, PARSPAN_EVENT_END, now))) {
    end_any_run(run);
    return;
  }
  parspan_tbb.scheduling = thread->cursor;
  parspan_frame_set_for(thread, run->outer);
}

TbbTask *parspan_task_execute(TbbTask *task, TbbExecution *execution) {
  __attribute__((cleanup(end_run))) Run run;
  begin_run(&run, task, execution);
  return run.next = run.frame.class->real->execute(task, execution);
}

TbbTask *parspan_task_cancel(TbbTask *task, TbbExecution *execution) {
  __attribute__((cleanup(end_run))) Run run;
  begin_run(&run, task, execution);
  return run.next = run.frame.class->real->cancel(task, execution);
}
