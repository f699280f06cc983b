/* A step gets a kernel thread that lives only as long as it does. The C library never learns of
 * that thread, no signal goes to it, and wait() does not see it. */
#include "format/aside.h"

#include "format/arch.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The caller is suspended until the thread ends, so the two can share a stack and errno. */
#define THREAD_FLAGS                                                                               \
  (CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_VFORK)
/* For the rest of the caller's frame, and that of clone(). */
#define STACK_GAP 1024
#define STANDARD_STREAMS 3

/* Under its usual name, ThreadSanitizer would take it for a fork. */
extern int libc_clone(int (*run)(void *), void *stack, int flags, void *data,
                      ...) __asm__("__clone");

typedef struct {
  ParspanAsideFunc run;
  void *data;
  bool shares_table;
  bool has_run;
  int result;
  uint64_t end_ns;
} Step;

static bool is_enabled;
static bool lacks_close_range;
static uint64_t threads_cpu_ns;
static __thread __attribute__((tls_model("initial-exec"))) bool is_aside;
static __thread __attribute__((tls_model("initial-exec"))) ParspanAsideSleeps sleeps;

/* Valgrind ends a process that makes such a thread. */
void parspan_aside_enable(void) {
  const char *preloaded = getenv("LD_PRELOAD");
  is_enabled = !preloaded || !strstr(preloaded, "/vgpreload_");
}

/* close_range() leaves a shared table without copying all of it. A copy may be full. */
static bool make_own_table(const Step *step) {
  if (step->shares_table)
    return syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
  for (int fd = 0; fd < STANDARD_STREAMS; fd++)
    syscall(SYS_close, fd);
  return true;
}

static int take_step(void *data) {
  Step *step = data;
  step->has_run = make_own_table(step);
  if (step->has_run)
    step->result = step->run(step->data);
  else
    __atomic_store_n(&lacks_close_range, true, __ATOMIC_RELAXED);
  __atomic_fetch_add(&threads_cpu_ns,
                     parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) + PARSPAN_THREAD_END_NS,
                     __ATOMIC_RELAXED);
  step->end_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW);
  return 0;
}

static __attribute__((noinline)) void start_thread(Step *step) {
  step->shares_table = !__atomic_load_n(&lacks_close_range, __ATOMIC_RELAXED);
  uintptr_t stack = ((uintptr_t)__builtin_frame_address(0) - STACK_GAP) & ~(uintptr_t)15;
  libc_clone(take_step, (void *)stack, THREAD_FLAGS | (step->shares_table ? CLONE_FILES : 0), step);
}

/* Where the kernel allows no more threads, the program's table is all that there is. */
static int run_on_thread(ParspanAsideFunc run, void *data) {
  long earlier_sleeps = parspan_count_sleeps();
  uint64_t start_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW);
  Step step = {.run = run, .data = data, .end_ns = start_ns};
  start_thread(&step);
  if (!step.has_run && step.shares_table)
    start_thread(&step);
  sleeps.count += parspan_count_sleeps() - earlier_sleeps;
  sleeps.ns += step.end_ns - start_ns;
  return step.has_run ? step.result : run(data);
}

/* With signals blocked, a process's only thread has nobody to meet in its table. */
int parspan_aside(ParspanAsideFunc run, void *data) {
  if (!is_enabled || is_aside)
    return run(data);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  is_aside = true;
  int result = parspan_is_single_threaded() ? run(data) : EMFILE;
  if (result == EMFILE)
    result = run_on_thread(run, data);
  is_aside = false;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return result;
}

uint64_t parspan_aside_cpu_ns(void) {
  return __atomic_load_n(&threads_cpu_ns, __ATOMIC_RELAXED);
}

ParspanAsideSleeps parspan_aside_sleeps(void) {
  return sleeps;
}

long parspan_count_sleeps(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

void parspan_aside_forget(void) {
  sleeps = (ParspanAsideSleeps){0};
  threads_cpu_ns = 0;
}
