/* The OpenMP runtimes' two sets of entry points, and the routines that we call ourselves.
 * libgomp has only gcc's set. libomp has both, and reports through OMPT whichever is called. */
#pragma once

#include "wrap/runtime.h"

extern ParspanAbi parspan_gnu_abi __attribute__((visibility("hidden")));
extern ParspanAbi parspan_llvm_abi __attribute__((visibility("hidden")));

/* The result of one of the API's routines that take no arguments. */
#define PARSPAN_ASK(routine, runtime) ((int (*)(void))PARSPAN_REAL_ADDRESS(routine, runtime))()

static inline bool parspan_is_libgomp(const ParspanRuntime *runtime) {
  return !PARSPAN_REAL_ADDRESS(__kmpc_global_thread_num, runtime);
}

/* Before a region of libomp's: starts the runtime, and notes it if it will not report to us. */
__attribute__((nonnull)) void parspan_runtime_check(ParspanRuntime *runtime);
