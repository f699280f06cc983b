/* The OpenMP runtimes in the process, and the real entry points behind our wrappers. A plug-in may
 * bring a runtime that the global scope cannot see, so each caller gets the one it was linked to.
 */
#pragma once

#include "record/recorder.h"

#include <omp-tools.h>

#define PARSPAN_MAX_RUNTIMES 8

typedef struct {
  ParspanModule module;
  size_t index;
  bool observed; /* it has started our tool */
  ompt_get_task_info_t get_task_info;
  int (*get_max_threads)(void);
  int (*get_max_active_levels)(void);
  void (*get_schedule)(unsigned *kind, int *chunk);
} ParspanRuntime;

typedef enum {
  PARSPAN_ABI_GNU,
  PARSPAN_ABI_LLVM,
  PARSPAN_N_ABIS
} ParspanAbi;

typedef struct {
  const char *name;
  void *real[PARSPAN_MAX_RUNTIMES];
} ParspanEntry;

/* Entries share a section so that all are looked up when a runtime is first met. A later look-up
 * in a worker would deadlock on the loader's lock if the region ran in a plug-in's constructor. */
#define PARSPAN_REAL_ADDRESS(function, runtime)                                                    \
  ({                                                                                               \
    static ParspanEntry entry                                                                      \
        __attribute__((section("parspan_entries"), aligned(8), used)) = {.name = #function};       \
    entry.real[(runtime)->index];                                                                  \
  })
#define PARSPAN_REAL(function, runtime)                                                            \
  ((__typeof__(function) *)PARSPAN_REAL_ADDRESS(function, runtime))

/* The runtime whose code holds `address`, or NULL. */
ParspanRuntime *parspan_runtime_at(const void *address);

/* Where the global scope has a runtime, every caller is bound to it. */
extern ParspanRuntime *parspan_global_runtimes[PARSPAN_N_ABIS];
ParspanRuntime *parspan_runtime_search(ParspanAbi abi, const void *inside);

/* The runtime that serves the module holding `inside`. */
static inline ParspanRuntime *parspan_runtime_for(ParspanAbi abi, const void *inside) {
  ParspanRuntime *runtime = __atomic_load_n(&parspan_global_runtimes[abi], __ATOMIC_ACQUIRE);
  return runtime ? runtime : parspan_runtime_search(abi, inside);
}

/* Called before a region starts: starts the runtime, and notes it if it will not report to us. */
void parspan_runtime_check(ParspanRuntime *runtime, ParspanAbi abi);
