#include "entries.h"

ParspanAbi parspan_gnu_abi = {.marker = "GOMP_taskyield", .name = "OpenMP"};
ParspanAbi parspan_llvm_abi = {.marker = "__kmpc_barrier", .name = "OpenMP"};

__attribute__((constructor)) static void start(void) {
  parspan_abi_init(&parspan_gnu_abi);
  parspan_abi_init(&parspan_llvm_abi);
}

void parspan_runtime_check(ParspanRuntime *runtime) {
  static PARSPAN_THREAD_LOCAL const ParspanRuntime *checked;
  if (checked == runtime && parspan_thread)
    return;
  checked = runtime;
  PARSPAN_ASK(omp_get_max_threads, runtime);
  parspan_thread_attach_root();
  if (!runtime->observed)
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_HIDDEN, &runtime->module);
}
