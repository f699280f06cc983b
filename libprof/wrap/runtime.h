/* The runtimes in the process, and the real entry points behind an adapter's wrappers. A plug-in
 * may bring a runtime that the global scope cannot see, so each caller gets the one it was linked
 * to.
 */
#pragma once

#include "record/recorder.h"

#define PARSPAN_MAX_RUNTIMES 8

typedef struct {
  ParspanModule module;
  size_t index;
  bool observed; /* its events reach the recorder */
} ParspanRuntime;

/* A family of entry points. */
typedef struct {
  const char *probe; /* one of them that we do not wrap */
  const char *name;
  ParspanRuntime *global; /* where the global scope has a runtime, every caller is bound to it */
} ParspanAbi;

typedef struct {
  const char *name;
  void *real[PARSPAN_MAX_RUNTIMES];
} ParspanEntry;

/* Entries share a section so that all are looked up when a runtime is first met. A later look-up
 * in a worker would deadlock on the loader's lock if the region ran in a plug-in's constructor. */
#define PARSPAN_REAL_NAMED(symbol, runtime)                                                        \
  ({                                                                                               \
    static ParspanEntry entry                                                                      \
        __attribute__((section("parspan_entries"), aligned(8), used)) = {.name = symbol};          \
    entry.real[(runtime)->index];                                                                  \
  })
#define PARSPAN_REAL_ADDRESS(function, runtime) PARSPAN_REAL_NAMED(#function, runtime)
#define PARSPAN_REAL(function, runtime)                                                            \
  ((__typeof__(function) *)PARSPAN_REAL_ADDRESS(function, runtime))

/* The runtime whose code holds `address`, or NULL. */
ParspanRuntime *parspan_runtime_at(const void *address);

/* The runtime that serves the module holding `inside`. Without one, the first gives NULL and the
 * second ends the process. */
ParspanRuntime *parspan_runtime_search(ParspanAbi *abi, const void *inside);
__attribute__((cold)) ParspanRuntime *parspan_runtime_require(ParspanAbi *abi, const void *inside);

static inline ParspanRuntime *parspan_runtime_for(ParspanAbi *abi, const void *inside) {
  ParspanRuntime *runtime = __atomic_load_n(&abi->global, __ATOMIC_ACQUIRE);
  return runtime ? runtime : parspan_runtime_require(abi, inside);
}
