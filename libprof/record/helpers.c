/* The threads that an MPI library starts. They are not followed, and are not missed either. */
#include "record/process.h"

#define MAX_HELPERS 64

PARSPAN_THREAD_LOCAL bool parspan_is_in_mpi;

static pthread_key_t exit_key;

static struct {
  clockid_t living[MAX_HELPERS]; /* 0, which is no thread's clock, marks a free slot */
  uint64_t ended_cpu_ns;
} helpers;

static void on_helper_exit(void *slot) {
  __atomic_store_n((clockid_t *)slot, 0, __ATOMIC_RELAXED);
  __atomic_fetch_add(&helpers.ended_cpu_ns, parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID),
                     __ATOMIC_RELAXED);
}

void parspan_thread_become_helper(void) {
  parspan_is_in_mpi = true;
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  for (size_t i = 0; i < MAX_HELPERS; i++) {
    if (__atomic_compare_exchange_n(&helpers.living[i], &(clockid_t){0}, clock, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      pthread_setspecific(exit_key, &helpers.living[i]);
      return;
    }
  }
}

void parspan_helpers_init(void) {
  pthread_key_create(&exit_key, on_helper_exit);
}

uint64_t parspan_helpers_cpu_ns(void) {
  uint64_t total_ns = __atomic_load_n(&helpers.ended_cpu_ns, __ATOMIC_RELAXED);
  for (size_t i = 0; i < MAX_HELPERS; i++) {
    clockid_t clock = __atomic_load_n(&helpers.living[i], __ATOMIC_RELAXED);
    total_ns += clock ? parspan_clock_ns(clock) : 0;
  }
  return total_ns;
}

void parspan_helpers_forget(void) {
  helpers = (__typeof__(helpers)){0};
}
