/* Threads that are not followed, and are not missed either: those of an MPI library, and workers
 * that never get a task. */
#include "record/process.h"
#include "record/sampler.h"

#define MAX_HELPERS 1024
/* What a worker may spend looking for a task. With more, it may have run some that we missed. */
#define LONGEST_SEARCH_NS 5000000

PARSPAN_THREAD_LOCAL bool parspan_is_in_mpi;

static pthread_key_t exit_key;

typedef struct {
  clockid_t clock; /* 0, which is no thread's, marks a free slot */
  bool is_worker;
} Helper;

static struct {
  Helper living[MAX_HELPERS];
  uint64_t ended_cpu_ns;
} helpers;

static uint64_t excused_ns(const Helper *helper) {
  clockid_t clock = __atomic_load_n(&helper->clock, __ATOMIC_RELAXED);
  uint64_t cpu_ns = clock ? parspan_clock_ns(clock) : 0;
  return cpu_ns > LONGEST_SEARCH_NS && __atomic_load_n(&helper->is_worker, __ATOMIC_RELAXED)
             ? LONGEST_SEARCH_NS
             : cpu_ns;
}

static void on_helper_exit(void *slot) {
  Helper *helper = slot;
  uint64_t cpu_ns = excused_ns(helper);
  __atomic_store_n(&helper->clock, 0, __ATOMIC_RELAXED);
  __atomic_fetch_add(&helpers.ended_cpu_ns, cpu_ns, __ATOMIC_RELAXED);
}

static void enlist(bool is_worker) {
  parspan_sampler_take_signal();
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  for (Helper *helper = helpers.living; helper < helpers.living + MAX_HELPERS; helper++) {
    if (__atomic_compare_exchange_n(&helper->clock, &(clockid_t){0}, clock, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
      __atomic_store_n(&helper->is_worker, is_worker, __ATOMIC_RELAXED);
      pthread_setspecific(exit_key, helper);
      return;
    }
  }
}

void parspan_thread_become_helper(void) {
  parspan_is_in_mpi = true;
  enlist(false);
}

void parspan_thread_stand_by(void) {
  enlist(true);
}

void parspan_helpers_leave(void) {
  Helper *helper = pthread_getspecific(exit_key);
  if (helper)
    __atomic_store_n(&helper->clock, 0, __ATOMIC_RELAXED);
  pthread_setspecific(exit_key, NULL);
}

void parspan_helpers_init(void) {
  pthread_key_create(&exit_key, on_helper_exit);
}

uint64_t parspan_helpers_cpu_ns(void) {
  uint64_t total_ns = __atomic_load_n(&helpers.ended_cpu_ns, __ATOMIC_RELAXED);
  for (size_t i = 0; i < MAX_HELPERS; i++)
    total_ns += excused_ns(&helpers.living[i]);
  return total_ns;
}

void parspan_helpers_forget(void) {
  helpers = (__typeof__(helpers)){0};
  pthread_setspecific(exit_key, NULL);
}
