/* The program's own threads: creating one is a spawn, and joining it is a join. */
#include "wrap/next.h"
#include "wrap/wrap.h"

#include "format/names.h"

#include <execinfo.h>
#include <stdlib.h>

#define BUCKETS 251
#define MAX_FRAMES 18
#define KIND_BITS 8

typedef struct {
  void *(*routine)(void *);
  void *argument;
  uint64_t id;
} Start;

/* Which task a thread is. A detached thread's entry stays until its handle is used again. */
typedef struct Handle {
  pthread_t thread;
  uint64_t id;
  struct Handle *next;
} Handle;

static struct {
  ParspanSpinLock lock;
  Handle *buckets[BUCKETS];
} handles;

static void forget_handles(void) {
  handles = (__typeof__(handles)){0};
}

__attribute__((constructor)) static void announce(void) {
  parspan_process_mark_preloaded();
  pthread_atfork(NULL, NULL, forget_handles);
}

/* Files `handle`, if any, for `thread`, and returns the ID that was filed for it before, or 0. */
static uint64_t exchange_handle(pthread_t thread, Handle *handle) {
  parspan_spin_lock(&handles.lock);
  Handle **link = &handles.buckets[thread % BUCKETS];
  while (*link && (*link)->thread != thread)
    link = &(*link)->next;
  Handle *old = *link;
  *link = old ? old->next : NULL;
  if (handle) {
    handle->next = *link;
    *link = handle;
  }
  parspan_spin_unlock(&handles.lock);
  uint64_t id = old ? old->id : 0;
  free(old);
  return id;
}

/* The new thread files itself: its creator may be slower than whoever joins it. */
static void *run_child(void *data) {
  Start start = *(Start *)data;
  free(data);
  Handle *handle = malloc(sizeof *handle);
  if (handle) {
    *handle = (Handle){.thread = pthread_self(), .id = start.id, .next = NULL};
    exchange_handle(handle->thread, handle);
  }
  parspan_thread_attach_child(start.id);
  return start.routine(start.argument);
}

static void *run_helper(void *data) {
  Start start = *(Start *)data;
  free(data);
  parspan_thread_become_helper();
  return start.routine(start.argument);
}

static void *run_worker(void *data) {
  Start start = *(Start *)data;
  free(data);
  parspan_thread_stand_by();
  return start.routine(start.argument);
}

/* OpenMP's workers attach as they start. */
static bool is_for_tbb(const void *routine) {
  ParspanModule module;
  return parspan_module_find(routine, &module) &&
         parspan_library_classify(module.name) == PARSPAN_LIBRARY_TBB;
}

/* UCX can start its thread from a constructor. */
static bool is_for_mpi(const void *routine) {
  ParspanModule module;
  return parspan_is_in_mpi ||
         (parspan_module_find(routine, &module) && parspan_library_is_mpi(module.name));
}

static int create_helper(pthread_t *created, const pthread_attr_t *attributes, void *(*run)(void *),
                         Start helper) {
  Start *start = malloc(sizeof *start);
  if (!start)
    return EAGAIN;
  *start = helper;
  int error = PARSPAN_NEXT(pthread_create)(created, attributes, run, start);
  if (error)
    free(start);
  return error;
}

/* The library's caller may be code from its headers, which serves several of the program's lines.
 */
static uint32_t site_above(uint32_t kind, void *const *frames, int count) {
  ParspanPlace place = {.call = frames[0]};
  ParspanCallers callers = {0};
  uint32_t hash = 0;
  for (int i = 1; i < count; i++) {
    callers.at[callers.count++] = frames[i];
    hash = 31 * hash + (uint32_t)(uintptr_t)frames[i];
  }
  uint32_t site;
  kind |= hash << KIND_BITS;
  parspan_site_find(kind, &place, &site);
  return site ? site : parspan_site_register(kind, &place, &callers);
}

uint32_t parspan_program_site(ParspanSiteKind kind, const void *caller) {
  PARSPAN_VISIT();
  ParspanModule module;
  bool is_librarys = parspan_module_find(caller, &module) &&
                     parspan_library_classify(module.name) == PARSPAN_LIBRARY_CXX;
  void *frames[MAX_FRAMES];
  int count = is_librarys ? backtrace(frames, MAX_FRAMES) : 0;
  for (int i = 0; i + 1 < count; i++)
    if (frames[i] == caller)
      return site_above(kind, frames + i + 1, count - i - 1);
  return parspan_site_at(kind, caller);
}

/* These sanitizers call us from their own pthread_create(), and nothing may run on their new thread
 * before its routine does. */
extern void __tsan_init(void) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)
extern void __msan_init(void) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)

static Start *spawn(const void *caller, void *(*routine)(void *), void *argument) {
  PARSPAN_VISIT();
  ParspanThread *thread = parspan_thread_attach_root();
  Start *start = thread ? malloc(sizeof *start) : NULL;
  if (start) {
    parspan_emit1(thread, PARSPAN_EVENT_SPAWN_THREAD,
                  parspan_program_site(PARSPAN_SITE_THREAD, caller));
    *start = (Start){.routine = routine, .argument = argument, .id = parspan_issue_id(thread)};
  }
  return start;
}

PARSPAN_WRAP(pthread_create,
             (pthread_t * created, const pthread_attr_t *attributes, void *(*routine)(void *),
              void *argument),
             created, attributes, routine, argument) {
  /* OpenBLAS starts its pool from a constructor that may run before ours. */
  if (!parspan_process_is_preloaded())
    parspan_process_mark_preloaded();
  bool is_sanitized = __tsan_init || __msan_init;
  bool is_runtimes = parspan_address_is_in_runtime((const void *)routine);
  bool is_left_alone = is_sanitized || is_runtimes;
  if (is_runtimes && !is_sanitized && is_for_tbb((const void *)routine))
    return create_helper(created, attributes, run_worker,
                         (Start){.routine = routine, .argument = argument});
  if (!is_left_alone && is_for_mpi((const void *)routine))
    return create_helper(created, attributes, run_helper,
                         (Start){.routine = routine, .argument = argument});
  Start *start = is_left_alone ? NULL : spawn(caller, routine, argument);
  int error = PARSPAN_NEXT(pthread_create)(created, attributes, start ? run_child : routine,
                                           start ? start : argument);
  if (error && start) {
    parspan_emit_begin(parspan_thread, start->id);
    parspan_emit(parspan_thread, PARSPAN_EVENT_END);
    free(start);
  }
  return error;
}

static int end_join(ParspanThread *thread, pthread_t joined, int error) {
  uint64_t id = error ? 0 : exchange_handle(joined, NULL);
  if (thread && id)
    parspan_emit1(thread, PARSPAN_EVENT_JOIN_THREAD, id);
  else if (thread)
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
  return error;
}

#define WRAP_JOIN(name, parameters, ...)                                                           \
  PARSPAN_EXPORT int name parameters {                                                             \
    ParspanThread *thread = parspan_is_in_mpi ? NULL : parspan_thread;                             \
    if (thread)                                                                                    \
      parspan_emit(thread, PARSPAN_EVENT_WAIT);                                                    \
    return end_join(thread, joined, PARSPAN_NEXT(name)(__VA_ARGS__));                              \
  }

WRAP_JOIN(pthread_join, (pthread_t joined, void **result), joined, result)
WRAP_JOIN(pthread_tryjoin_np, (pthread_t joined, void **result), joined, result)
WRAP_JOIN(pthread_timedjoin_np, (pthread_t joined, void **result, const struct timespec *until),
          joined, result, until)
