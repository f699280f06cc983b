/* A oneTBB task counts its group down before it returns to us. So the waiter may go on and end the
 * process while that thread, which has lost its CPU, has yet to log the task's end. */
#include "record/process.h"

#include "record/machine.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A task that goes on for longer than this was not about to end. */
#define LAST_STEPS_NS 200000
#define NAP_NS 100000
#define MOST_NAPS 10000 /* for all threads together */

static int64_t cpu_ns(clockid_t clock) {
  struct timespec now;
  return clock_gettime(clock, &now) == 0 ? now.tv_sec * INT64_C(1000000000) + now.tv_nsec : -1;
}

/* The thread lacks a CPU, or a lock of the kernel's: mapping its next chunk takes one, whose holder
 * may lack a CPU. The kernel makes a thread's clock from its ID. */
static bool is_held_up(clockid_t clock) {
  char path[PARSPAN_THREAD_PATH_SIZE];
  char text[64];
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", ~(clock >> 3));
  parspan_small_file_read(path, text, sizeof text);
  return strstr(text, ") R ") || strstr(text, ") D ");
}

static void await(uint32_t stream, clockid_t clock, int *naps) {
  if (clock == parspan_thread->cpu_clock)
    return;
  int64_t start_ns = cpu_ns(clock);
  for (; *naps < MOST_NAPS && parspan_threads_find_in_task(&stream) == clock && is_held_up(clock) &&
         cpu_ns(clock) - start_ns < LAST_STEPS_NS;
       ++*naps)
    syscall(SYS_nanosleep, &(struct timespec){0, NAP_NS}, NULL);
}

void parspan_stragglers_await(void) {
  if (!parspan_thread || !parspan_threads_find_in_task(&(uint32_t){0}))
    return;
  parspan_emit(parspan_thread, PARSPAN_EVENT_WAIT);
  int naps = 0;
  clockid_t clock;
  for (uint32_t stream = 0; (clock = parspan_threads_find_in_task(&stream)); stream++)
    await(stream, clock, &naps);
  parspan_emit(parspan_thread, PARSPAN_EVENT_RESUME);
}
