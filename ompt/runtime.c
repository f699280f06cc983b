#include "runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_CALLERS 256
#define LOADER_FAILURE 127

extern ParspanEntry first_entry[] __asm__("__start_parspan_entries");
extern ParspanEntry entries_end[] __asm__("__stop_parspan_entries");

ParspanRuntime *parspan_global_runtimes[PARSPAN_N_ABIS];

typedef struct {
  ParspanModule module;
  ParspanAbi abi;
  ParspanRuntime *runtime;
} Caller;

/* Both lists only grow, and are read without the lock. */
static struct {
  ParspanSpinLock lock;
  size_t n_runtimes;
  size_t n_callers;
  ParspanRuntime runtimes[PARSPAN_MAX_RUNTIMES];
  Caller callers[MAX_CALLERS];
} known;

static void *open_loaded(const ParspanModule *module) {
  return dlopen(*module->name ? module->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
}

static ParspanRuntime *find_runtime(const void *address) {
  size_t count = __atomic_load_n(&known.n_runtimes, __ATOMIC_ACQUIRE);
  for (size_t i = 0; i < count; i++)
    if (parspan_module_holds(&known.runtimes[i].module, address))
      return &known.runtimes[i];
  return NULL;
}

/* The handle is never closed, so the addresses stay good. */
static ParspanRuntime *add_runtime(const ParspanModule *module, const void *address) {
  void *handle = open_loaded(module);
  ParspanRuntime found = {.module = *module,
                          .get_max_threads = dlsym(handle, "omp_get_max_threads"),
                          .get_max_active_levels = dlsym(handle, "omp_get_max_active_levels"),
                          .get_schedule = dlsym(handle, "omp_get_schedule")};
  void *real[entries_end - first_entry];
  for (const ParspanEntry *entry = first_entry; entry < entries_end; entry++)
    real[entry - first_entry] = dlsym(handle, entry->name);
  dlerror(); /* the program must not find our failed look-ups there */

  parspan_spin_lock(&known.lock);
  ParspanRuntime *runtime = find_runtime(address);
  if (!runtime && known.n_runtimes < PARSPAN_MAX_RUNTIMES) {
    found.index = known.n_runtimes;
    for (ParspanEntry *entry = first_entry; entry < entries_end; entry++)
      entry->real[found.index] = real[entry - first_entry];
    runtime = &known.runtimes[found.index];
    *runtime = found;
    if (*module->name) /* a runtime linked into the program shares its module with user code */
      parspan_module_mark_runtime(module);
    __atomic_store_n(&known.n_runtimes, found.index + 1, __ATOMIC_RELEASE);
  }
  parspan_spin_unlock(&known.lock);
  return runtime;
}

ParspanRuntime *parspan_runtime_at(const void *address) {
  ParspanRuntime *runtime = find_runtime(address);
  if (runtime)
    return runtime;
  PARSPAN_VISIT();
  ParspanModule module;
  return parspan_module_find(address, &module) ? add_runtime(&module, address) : NULL;
}

static void remember_caller(const Caller *caller) {
  parspan_spin_lock(&known.lock);
  if (known.n_callers < MAX_CALLERS) {
    known.callers[known.n_callers] = *caller;
    __atomic_store_n(&known.n_callers, known.n_callers + 1, __ATOMIC_RELEASE);
  }
  parspan_spin_unlock(&known.lock);
}

static ParspanRuntime *resolve(ParspanAbi abi, const void *inside) {
  PARSPAN_VISIT();
  const char *probe = abi == PARSPAN_ABI_GNU ? "GOMP_barrier" : "__kmpc_barrier";
  ParspanRuntime *runtime = parspan_runtime_at(dlsym(RTLD_NEXT, probe));
  if (runtime) {
    __atomic_store_n(&parspan_global_runtimes[abi], runtime, __ATOMIC_RELEASE);
    return runtime;
  }
  Caller caller = {.abi = abi};
  void *handle = parspan_module_find(inside, &caller.module) ? open_loaded(&caller.module) : NULL;
  if (handle) {
    runtime = parspan_runtime_at(dlsym(handle, probe));
    dlclose(handle);
  }
  dlerror();
  /* Generated code, or a library that leaves linking the runtime to the plug-in that loads it. */
  size_t count = __atomic_load_n(&known.n_runtimes, __ATOMIC_ACQUIRE);
  caller.runtime = runtime || !count ? runtime : &known.runtimes[count - 1];
  if (caller.runtime && handle)
    remember_caller(&caller);
  return caller.runtime;
}

ParspanRuntime *parspan_runtime_search(ParspanAbi abi, const void *inside) {
  size_t count = __atomic_load_n(&known.n_callers, __ATOMIC_ACQUIRE);
  for (size_t i = 0; i < count; i++)
    if (known.callers[i].abi == abi && parspan_module_holds(&known.callers[i].module, inside))
      return known.callers[i].runtime;
  ParspanRuntime *runtime = find_runtime(inside);
  runtime = runtime ? runtime : resolve(abi, inside);
  if (!runtime) { /* there is nothing to call, and without us the loader would end it likewise */
    dprintf(STDERR_FILENO, "parspan: the program calls OpenMP, but no runtime is loaded. "
                           "Link it with -fopenmp.\n");
    _exit(LOADER_FAILURE);
  }
  return runtime;
}

void parspan_runtime_check(ParspanRuntime *runtime, ParspanAbi abi) {
  static PARSPAN_THREAD_LOCAL const ParspanRuntime *checked[PARSPAN_N_ABIS];
  if (checked[abi] == runtime && parspan_thread)
    return;
  checked[abi] = runtime;
  runtime->get_max_threads();
  parspan_thread_attach_root();
  if (!runtime->observed)
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_HIDDEN, &runtime->module);
  else if (abi == PARSPAN_ABI_GNU)
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_SWAPPED, &runtime->module);
}
