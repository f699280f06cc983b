/* Handing a task to the library. It gets our virtual table, and its own back when it starts. A
 * proxy task would be simpler, but a program can ask for its running task. */
#pragma once

#include "sites.h"

static inline void parspan_task_hook(ParspanThread *thread, TbbTask *task,
                                     const ParspanTaskClass *class) {
  task->our_word = parspan_issue_id(thread);
  task->methods = &class->methods;
  if (task == parspan_tbb.outside.object)
    parspan_tbb.outside.object = NULL;
}

bool parspan_task_is_programs(const TbbTask *task);
/* Logs a spawn that `wait` joins, which may be NULL. */
void parspan_spawn_into(ParspanThread *thread, uint32_t site, const TbbWait *wait);
/* Logs the spawn of an algorithm's first task, which `wait` joins, and hooks it. */
void parspan_task_submit_root(ParspanThread *thread, TbbTask *task, const TbbContext *context,
                              const TbbWait *wait, ParspanCall call);
/* The same for a task that the running one returned, for the scheduler to run at once. */
void parspan_task_submit_returned(ParspanThread *thread, TbbTask *task, const TbbContext *context);
