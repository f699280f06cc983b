#include "wrap/runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_CALLERS 256
#define LOADER_FAILURE 127

extern ParspanEntry first_entry[] __asm__("__start_parspan_entries");
extern ParspanEntry entries_end[] __asm__("__stop_parspan_entries");

typedef struct {
  ParspanModule module;
  ParspanAbi *abi;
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
  ParspanRuntime found = {.module = *module};
  size_t n_entries = (size_t)(entries_end - first_entry);
  void *real[n_entries];
  for (size_t i = 0; i < n_entries; i++)
    real[i] = dlsym(handle, first_entry[i].name);
  dlerror(); /* the program must not find our failed look-ups there */

  parspan_spin_lock(&known.lock);
  ParspanRuntime *runtime = find_runtime(address);
  if (!runtime && known.n_runtimes < PARSPAN_MAX_RUNTIMES) {
    found.index = known.n_runtimes;
    for (size_t i = 0; i < n_entries; i++)
      first_entry[i].real[found.index] = real[i];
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

static ParspanRuntime *resolve(ParspanAbi *abi, const void *inside) {
  PARSPAN_VISIT();
  ParspanRuntime *runtime = parspan_runtime_at(dlsym(RTLD_NEXT, abi->probe));
  if (runtime) {
    __atomic_store_n(&abi->global, runtime, __ATOMIC_RELEASE);
    return runtime;
  }
  Caller caller = {.abi = abi};
  void *handle = parspan_module_find(inside, &caller.module) ? open_loaded(&caller.module) : NULL;
  if (handle) {
    runtime = parspan_runtime_at(dlsym(handle, abi->probe));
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

ParspanRuntime *parspan_runtime_search(ParspanAbi *abi, const void *inside) {
  ParspanRuntime *global = __atomic_load_n(&abi->global, __ATOMIC_ACQUIRE);
  if (global)
    return global;
  size_t count = __atomic_load_n(&known.n_callers, __ATOMIC_ACQUIRE);
  for (size_t i = 0; i < count; i++)
    if (known.callers[i].abi == abi && parspan_module_holds(&known.callers[i].module, inside))
      return known.callers[i].runtime;
  ParspanRuntime *runtime = find_runtime(inside);
  return runtime ? runtime : resolve(abi, inside);
}

ParspanRuntime *parspan_runtime_require(ParspanAbi *abi, const void *inside) {
  ParspanRuntime *runtime = parspan_runtime_search(abi, inside);
  if (!runtime) { /* there is nothing to call, and without us the loader would end it likewise */
    dprintf(STDERR_FILENO, "parspan: the program calls %s, but is not linked to its library.\n",
            abi->name);
    _exit(LOADER_FAILURE);
  }
  return runtime;
}
