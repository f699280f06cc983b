/* Explicit tasks and their dependences. */
#include "callbacks.h"

#include "format/names.h"

#include <stdlib.h>
#include <string.h>

/* OpenMP 5.1 and 5.2, which older headers lack. */
enum {
  DEPENDENCE_OUT_ALL_MEMORY = 34,
  DEPENDENCE_INOUT_ALL_MEMORY = 35,
};

#define PLAIN_UNDEFERRED (ompt_task_explicit | ompt_task_undeferred)

static uint64_t id_of(uint64_t word) {
  return word >> PARSPAN_TASK_FLAG_BITS;
}

static const ompt_data_t *running_task(const void *runtime_address) {
  ompt_data_t *task = NULL;
  const ParspanRuntime *runtime = parspan_runtime_at(runtime_address);
  if (runtime && parspan_get_task_info[runtime->index])
    parspan_get_task_info[runtime->index](0, NULL, &task, NULL, NULL, NULL);
  return task;
}

/* In a team of one every task is flagged undeferred. Only for if(0) has libomp made the new task
 * current before it tells us, and the answer is the same for each of its calls to us. */
static bool is_if_false(const ompt_data_t *task, const void *runtime_address) {
  if (runtime_address == parspan_omp.deferring_address)
    return false;
  if (running_task(runtime_address) == task)
    return true;
  parspan_omp.deferring_address = runtime_address;
  return false;
}

static bool is_serial(const ompt_data_t *parent, const ompt_data_t *task, int flags,
                      const void *runtime_address) {
  const ParspanFrame *frame = parspan_omp.frame;
  if (PARSPAN_UNLIKELY(!frame->outer))
    parspan_notice(PARSPAN_NOTICE_ORPHAN_TASKS, 0, NULL);
  if (frame->serial || (parent->value & PARSPAN_TASK_FINAL))
    return true;
  return (flags & ompt_task_undeferred) && (frame->size > 1 || is_if_false(task, runtime_address));
}

/* An untied task's last part can end on one thread while another is told of its completion.
 * The first thread then shows it only by naming some other task as running. */
void parspan_tasks_settle_untied(ParspanThread *thread, const ompt_data_t *running) {
  if (running && id_of(running->value) != id_of(parspan_omp.task)) {
    parspan_emit(thread, PARSPAN_EVENT_END);
    parspan_omp.task = running->value;
  }
}

/* The runtime begins an undeferred task before it returns to the program, unless the task has to
 * wait for others or goes to a device. */
static ParspanTag spawn_tag(const ompt_data_t *parent, const ompt_data_t *task, int flags,
                            bool has_dependences, const void *runtime_address) {
  bool begins = !has_dependences && (flags & ompt_task_undeferred) && !(flags & ompt_task_target);
  parspan_omp.has_deferred |= !begins;
  /* A taskloop's splitter names the task that met the loop as the parent. */
  if (PARSPAN_UNLIKELY(parspan_omp.task && id_of(parspan_omp.task) != id_of(parent->value)))
    return PARSPAN_EVENT_SPAWN_SIBLING;
  if (is_serial(parent, task, flags, runtime_address))
    return PARSPAN_EVENT_CALL;
  return begins ? PARSPAN_EVENT_SPAWN_BEGUN : PARSPAN_EVENT_SPAWN;
}

PARSPAN_OTHER_CASES static void on_any_create(ompt_data_t *parent, ompt_data_t *task, int flags,
                                              int has_dependences, const void *address,
                                              const void *runtime_address) {
  ParspanThread *thread = parspan_omp_recorder();
  if (!thread)
    return;
  parspan_tasks_settle(thread, parent);
  /* A wait for dependences. The runtime aborts if its data is anything but zero. */
  if (PARSPAN_UNLIKELY(flags & ompt_task_taskwait)) {
    parspan_emit(thread, PARSPAN_EVENT_WAIT);
    return;
  }
  ParspanTag tag = spawn_tag(parent, task, flags, has_dependences, runtime_address);
  if (PARSPAN_UNLIKELY(tag == PARSPAN_EVENT_SPAWN_SIBLING))
    parspan_emit(thread, tag);
  else
    parspan_emit1(thread, tag,
                  parspan_omp_take_site(PARSPAN_SITE_TASK, &parspan_omp.hints.task, address));
  uint64_t id = parspan_issue_id(thread);
  parspan_omp.begun = tag == PARSPAN_EVENT_SPAWN_BEGUN ? id : 0;
  task->value = id << PARSPAN_TASK_FLAG_BITS | (flags & ompt_task_final ? PARSPAN_TASK_FINAL : 0) |
                (flags & ompt_task_untied ? PARSPAN_TASK_UNTIED : 0);
}

/* The commonest case comes first: a plain task in a team of one, from a site that is known. */
static void on_task_create(ompt_data_t *parent, const ompt_frame_t *parent_frame, ompt_data_t *task,
                           int flags, int has_dependences, const void *address) {
  ParspanThread *thread = parspan_omp_team_recorder();
  uint64_t running = parspan_omp.task;
  uint32_t site = 0;
  if (thread && flags == PLAIN_UNDEFERRED && !has_dependences &&
      PARSPAN_CALLER() == parspan_omp.deferring_address && parspan_omp.frame->size == 1 &&
      running && running == parent->value &&
      !(running & (PARSPAN_TASK_FINAL | PARSPAN_TASK_UNTIED)) && parspan_omp.hints.task.call)
    parspan_site_find(PARSPAN_SITE_TASK, &parspan_omp.hints.task, &site);
  if (PARSPAN_UNLIKELY(!site)) {
    on_any_create(parent, task, flags, has_dependences, address, PARSPAN_CALLER());
    return;
  }
  uint8_t *at;
  if (!parspan_event_try_open(thread, PARSPAN_EVENT_SPAWN_BEGUN, &at)) {
    on_any_create(parent, task, PLAIN_UNDEFERRED, false, NULL, PARSPAN_CALLER());
    return;
  }
  parspan_event_commit(thread, parspan_varint_put(at, site));
  parspan_omp.hints.task.call = NULL;
  parspan_omp.begun = parspan_issue_id(thread);
  task->value = parspan_omp.begun << PARSPAN_TASK_FLAG_BITS;
}

static inline void begin(ParspanThread *thread, ompt_data_t *task) {
  if (id_of(task->value) != parspan_omp.begun)
    parspan_emit_begin(thread, id_of(task->value));
  parspan_omp.task = task->value |= PARSPAN_TASK_STARTED;
}

/* The rest of the task gets a new ID, which orders its parts across threads. */
static void suspend(ParspanThread *thread, ompt_data_t *task, const ompt_data_t *next) {
  parspan_emit(thread, PARSPAN_EVENT_SUSPEND);
  task->value = parspan_issue_id(thread) << PARSPAN_TASK_FLAG_BITS |
                (task->value & (PARSPAN_TASK_FINAL | PARSPAN_TASK_UNTIED));
  parspan_omp.task = next == task ? 0 : next->value;
}

/* Where clang's untied task resumes at once, libomp reports switches from the task to itself. */
static void on_switch(ParspanThread *thread, ompt_data_t *prior, ompt_data_t *next) {
  if (next->value && !(next->value & PARSPAN_TASK_STARTED)) {
    if (prior != next)
      parspan_tasks_settle(thread, prior);
    begin(thread, next);
  } else if (prior->value & PARSPAN_TASK_UNTIED) {
    suspend(thread, prior, next);
  }
}

static void on_end(ParspanThread *thread, ompt_data_t *task, ompt_task_status_t status,
                   const ompt_data_t *next) {
  uint64_t word = task->value;
  if (PARSPAN_UNLIKELY(id_of(word) != id_of(parspan_omp.task) || !word)) {
    if (!word || (word & PARSPAN_TASK_STARTED && word & PARSPAN_TASK_UNTIED))
      return;
    if (!(word & PARSPAN_TASK_STARTED)) /* cancelled before it could run */
      begin(thread, task);
  }
  if (PARSPAN_UNLIKELY(status == ompt_task_detach || word & PARSPAN_TASK_FULFILLED)) {
    parspan_emit1(thread, PARSPAN_EVENT_DETACH, id_of(word));
    parspan_omp.has_deferred = true;
  } else {
    parspan_emit(thread, PARSPAN_EVENT_END);
  }
  if (PARSPAN_UNLIKELY(status == ompt_task_cancel))
    task->value = 0; /* each remaining part of an untied task is reported as cancelled too */
  parspan_omp.task = next ? next->value : 0;
}

/* Any thread may fulfil an event, even one that the runtime has never seen. */
static void on_fulfil(ompt_data_t *task) {
  ParspanThread *thread = parspan_thread_attach_root();
  uint64_t word = __atomic_fetch_or(&task->value, PARSPAN_TASK_FULFILLED, __ATOMIC_RELAXED);
  if (thread && word)
    parspan_emit1(thread, PARSPAN_EVENT_FULFIL, id_of(word));
}

PARSPAN_OTHER_CASES static void on_any_schedule(ompt_data_t *prior, ompt_task_status_t status,
                                                ompt_data_t *next, const void *runtime_address) {
  ParspanThread *thread = parspan_omp_recorder();
  if (PARSPAN_UNLIKELY(status == ompt_task_early_fulfill || status == ompt_task_late_fulfill)) {
    on_fulfil(prior);
  } else if (!thread) {
    return;
  } else if (status == ompt_task_switch || status == ompt_task_yield) {
    /* The reader would take the time since the last spawn for that of starting its task. */
    if (PARSPAN_UNLIKELY(status == ompt_task_yield))
      parspan_emit(thread, PARSPAN_EVENT_TICK);
    on_switch(thread, prior, next);
  } else if (status == ompt_task_complete || status == ompt_task_cancel ||
             status == ompt_task_detach) {
    on_end(thread, prior, status, next);
  } else if (status == ompt_taskwait_complete) {
    parspan_tasks_settle(thread, running_task(runtime_address));
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
  } else {
    parspan_omp_notice_unknown("task status", status);
  }
}

/* The two commonest cases come first, where they need no registers saved. */
static void on_task_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next) {
  ParspanThread *thread = parspan_omp_recorder();
  uint64_t running = parspan_omp.task;
  bool is_plain = thread && !(running & (PARSPAN_TASK_UNTIED | PARSPAN_TASK_FULFILLED));
  if (is_plain && status == ompt_task_switch && parspan_omp.begun &&
      next->value == parspan_omp.begun << PARSPAN_TASK_FLAG_BITS) {
    parspan_omp.task = next->value |= PARSPAN_TASK_STARTED;
  } else if (is_plain && status == ompt_task_complete && running && prior->value == running &&
             next) {
    parspan_omp.task = next->value;
    parspan_emit_last(thread, PARSPAN_EVENT_END);
  } else {
    on_any_schedule(prior, status, next, PARSPAN_CALLER());
  }
}

static ParspanDependence translate(const ompt_dependence_t *dependence) {
  switch ((int)dependence->dependence_type) {
  case ompt_dependence_type_in:
    return PARSPAN_DEPEND_IN;
  case ompt_dependence_type_out:
  case ompt_dependence_type_inout:
    return PARSPAN_DEPEND_OUT;
  case ompt_dependence_type_mutexinoutset:
    return PARSPAN_DEPEND_MUTEX;
  case ompt_dependence_type_inoutset:
    return PARSPAN_DEPEND_SET;
  case DEPENDENCE_OUT_ALL_MEMORY:
  case DEPENDENCE_INOUT_ALL_MEMORY:
    return PARSPAN_DEPEND_ALL;
  default:
    parspan_omp_notice_unknown("dependence type", dependence->dependence_type);
    return PARSPAN_DEPEND_OUT;
  }
}

static void on_dependences(ompt_data_t *task, const ompt_dependence_t *dependences, int count) {
  ParspanThread *thread = parspan_omp_recorder();
  for (const ompt_dependence_t *each = dependences; thread && each < dependences + count; each++) {
    uint64_t address = each->variable.value;
    if (each->dependence_type == ompt_dependence_type_sink ||
        each->dependence_type == ompt_dependence_type_source) {
      if (!parspan_omp.frame->n_dimensions && !parspan_process_is_preloaded())
        parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "doacross loops, which need `parspan record`");
      return;
    }
    /* libomp 14 passes omp_all_memory as address 0, with whatever type was in the memory. */
    bool all = address == 0 || address == UINTPTR_MAX;
    parspan_emit_address(thread, PARSPAN_EVENT_DEPEND, all ? PARSPAN_DEPEND_ALL : translate(each),
                         address);
  }
}

bool parspan_tasks_register(ompt_set_callback_t set) {
  const char *wanted = getenv(PARSPAN_ENV_DEPENDENCES);
  if ((wanted && strcmp(wanted, "0") == 0) ||
      !PARSPAN_REGISTER(set, ompt_callback_dependences, ompt_callback_dependences_t,
                        on_dependences))
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "task dependences, which were not recorded");
  return PARSPAN_REGISTER(set, ompt_callback_task_create, ompt_callback_task_create_t,
                          on_task_create) &&
         PARSPAN_REGISTER(set, ompt_callback_task_schedule, ompt_callback_task_schedule_t,
                          on_task_schedule);
}
