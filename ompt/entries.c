#include "entries.h"

typedef int Query(void);
typedef void ScheduleQuery(unsigned *kind, int *chunk);

ParspanAbi parspan_gnu_abi = {.probe = "GOMP_barrier", .name = "OpenMP"};
ParspanAbi parspan_llvm_abi = {.probe = "__kmpc_barrier", .name = "OpenMP"};
ompt_get_task_info_t parspan_get_task_info[PARSPAN_MAX_RUNTIMES];

int parspan_runtime_max_threads(const ParspanRuntime *runtime) {
  return ((Query *)PARSPAN_REAL_ADDRESS(omp_get_max_threads, runtime))();
}

int parspan_runtime_max_active_levels(const ParspanRuntime *runtime) {
  return ((Query *)PARSPAN_REAL_ADDRESS(omp_get_max_active_levels, runtime))();
}

void parspan_runtime_schedule(const ParspanRuntime *runtime, unsigned *kind, int *chunk) {
  ((ScheduleQuery *)PARSPAN_REAL_ADDRESS(omp_get_schedule, runtime))(kind, chunk);
}

void parspan_runtime_check(ParspanRuntime *runtime, const ParspanAbi *abi) {
  static PARSPAN_THREAD_LOCAL const ParspanRuntime *checked[2];
  bool is_gnu = abi == &parspan_gnu_abi;
  if (checked[is_gnu] == runtime && parspan_thread)
    return;
  checked[is_gnu] = runtime;
  parspan_runtime_max_threads(runtime);
  parspan_thread_attach_root();
  if (!runtime->observed)
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_HIDDEN, &runtime->module);
  else if (is_gnu)
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_SWAPPED, &runtime->module);
}
