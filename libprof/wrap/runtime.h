/* The runtimes in the process, and the real entry points behind an adapter's wrappers. A plug-in
 * may bring a runtime that the global scope cannot see, so each caller gets the one it was linked
 * to.
 */
#pragma once

#include "record/recorder.h"

#define PARSPAN_MAX_RUNTIMES 16

typedef struct {
  ParspanModule module;
  size_t index;
  bool observed; /* its events reach the recorder */
} ParspanRuntime;

/* A family of entry points. */
typedef struct {
  const char *marker; /* one of them that we do not wrap */
  const char *name;
  bool is_linked;         /* the process started with a runtime that has them */
  ParspanRuntime *global; /* that runtime, to which every caller is bound */
  ParspanRuntime *latest; /* the last that a caller was found to use */
} ParspanAbi;

/* For a constructor. Calls that come before it are served too. */
void parspan_abi_init(ParspanAbi *abi);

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

/* Whether the adapter wraps or calls the entry point of this name. */
bool parspan_entry_is_known(const char *name);

/* What the loader would have given the module holding `inside`, if no runtime of ours has it: a
 * stub of the program's, or another runtime's. Without one, the first gives NULL and the second
 * ends the process. `*cache` keeps a result that every module would get. */
void *parspan_entry_find_elsewhere(const char *name, const void *inside);
__attribute__((cold)) void *parspan_entry_require(void **cache, const char *name,
                                                  const void *inside);

#define PARSPAN_ELSEWHERE_FOR(function, inside)                                                    \
  ({                                                                                               \
    static void *cache;                                                                            \
    parspan_entry_require(&cache, #function, inside);                                              \
  })
#define PARSPAN_ELSEWHERE(function) PARSPAN_ELSEWHERE_FOR(function, PARSPAN_CALLER())

/* For an entry point that some runtimes lack. */
#define PARSPAN_REAL_OR_OTHER(function, runtime, inside)                                           \
  ({                                                                                               \
    void *own = PARSPAN_REAL_ADDRESS(function, runtime);                                           \
    (__typeof__(function) *)(own ? own : PARSPAN_ELSEWHERE_FOR(function, inside));                 \
  })

/* The runtime whose code holds `address`, or NULL. */
ParspanRuntime *parspan_runtime_at(const void *address);

/* The runtime that serves the module holding `inside`. Without one, the first gives NULL and the
 * second ends the process. `running` is the one whose team the thread is in, if that is known.
 * The first also gives NULL to a call that a search has caused, through the program's allocator. */
ParspanRuntime *parspan_runtime_search(ParspanAbi *abi, const void *inside,
                                       ParspanRuntime *running);
__attribute__((cold)) ParspanRuntime *parspan_runtime_require(ParspanAbi *abi, const void *inside,
                                                              ParspanRuntime *running);

static inline ParspanRuntime *parspan_runtime_for(ParspanAbi *abi, const void *inside) {
  ParspanRuntime *runtime = __atomic_load_n(&abi->global, __ATOMIC_ACQUIRE);
  return runtime ? runtime : parspan_runtime_require(abi, inside, NULL);
}
