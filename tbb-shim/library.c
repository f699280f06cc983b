/* The library that the shim stands in front of: whether we know it, and how many threads it sees.
 */
#include "state.h"

#include "format/names.h"
#include "wrap/next.h"

#include <stdlib.h>
#include <string.h>

/* Threads number the lives of their groups from points this far apart. */
#define LIFE_STRIDE 97
#define KEY_BIT (UINT64_C(1) << 62)
/* A partitioner keeps a thread's number in 16 bits, and the affinity one has 16 for each. */
#define MOST_MODELLED_THREADS 4096U

PARSPAN_THREAD_LOCAL ParspanTbbThread parspan_tbb;
ParspanModule parspan_tbb_shim;
ParspanAbi parspan_tbb_abi = {.marker = "TBB_runtime_interface_version", .name = "oneTBB"};

__attribute__((constructor)) static void start(void) {
  parspan_abi_init(&parspan_tbb_abi);
}

/* Read at first use, since a static constructor may use the library before ours has run. */
const ParspanTbbSettings *parspan_tbb_settings(void) {
  static ParspanTbbSettings settings;
  static bool is_read;
  if (!__atomic_load_n(&is_read, __ATOMIC_ACQUIRE)) {
    PARSPAN_VISIT();
    const char *threads = getenv(PARSPAN_ENV_THREADS);
    const char *split = getenv(PARSPAN_ENV_SPLIT_REDUCTIONS);
    unsigned long count = threads ? strtoul(threads, NULL, 10) : 0;
    settings.threads = count < MOST_MODELLED_THREADS ? (uint32_t)count : MOST_MODELLED_THREADS;
    cpu_set_t mask;
    settings.cpus = PARSPAN_NEXT(sched_getaffinity)(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                                : CPU_SETSIZE;
    settings.split_reductions = split && strcmp(split, "1") == 0;
    __atomic_store_n(&is_read, true, __ATOMIC_RELEASE);
  }
  return &settings;
}

/* Tasks are called from here, so to a walk up the stack this is part of the runtime. */
static void mark_shim(void) {
  if (!parspan_address_is_in_runtime(&parspan_tbb_abi) &&
      parspan_module_find(&parspan_tbb_abi, &parspan_tbb_shim))
    parspan_module_mark_runtime(&parspan_tbb_shim);
}

ParspanThread *parspan_tbb_announce(ParspanRuntime *runtime) {
  ParspanThread *thread = parspan_thread_attach_root();
  int (*interface)(void) = PARSPAN_REAL_ADDRESS(TBB_runtime_interface_version, runtime);
  bool is_known = interface() >= TBB_FIRST_INTERFACE && interface() <= TBB_LAST_INTERFACE;
  if (thread && thread != parspan_tbb.announced) {
    parspan_notice_module(is_known ? PARSPAN_NOTICE_RUNTIME : PARSPAN_NOTICE_RUNTIME_HIDDEN,
                          &runtime->module);
    mark_shim();
    if (thread->has_task)
      parspan_thread_record_affinity(thread);
    parspan_tbb.announced = thread;
    parspan_tbb.last_life = (uint8_t)(thread->stream * LIFE_STRIDE);
  }
  runtime->observed = is_known;
  return is_known ? thread : NULL;
}

ParspanThread *parspan_tbb_attach_worker(void) {
  ParspanThread *thread = parspan_thread_attach_worker();
  if (thread)
    parspan_thread_record_affinity(thread);
  return thread;
}

uint64_t parspan_tbb_new_key(const ParspanThread *thread) {
  parspan_tbb.last_key = (parspan_tbb.last_key + PARSPAN_ID_STEP) & PARSPAN_ID_MASK;
  return KEY_BIT | parspan_tbb.last_key | thread->stream;
}

/* The library counts the CPUs in the process's mask. Showing it fewer limits its threads without
 * pinning any, and keeps max_concurrency() true, which a global_control would not. */
PARSPAN_EXPORT int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask) {
  int result = PARSPAN_NEXT(sched_getaffinity)(pid, size, mask);
  uint32_t allowed = parspan_tbb_settings()->threads;
  ParspanModule caller;
  if (result != 0 || !allowed || !parspan_module_find(PARSPAN_CALLER(), &caller) ||
      parspan_library_classify(caller.name) != PARSPAN_LIBRARY_TBB)
    return result;
  for (size_t cpu = 0; cpu < 8 * size; cpu++) {
    if (CPU_ISSET_S(cpu, size, mask) && allowed == 0)
      CPU_CLR_S(cpu, size, mask);
    else if (CPU_ISSET_S(cpu, size, mask))
      allowed--;
  }
  return 0;
}
