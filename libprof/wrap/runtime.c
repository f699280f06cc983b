#include "wrap/runtime.h"

#include "wrap/imports.h"
#include "wrap/next.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_CALLERS 1024
#define LOADER_FAILURE 127

extern ParspanEntry first_entry[] __asm__("__start_parspan_entries");
extern ParspanEntry entries_end[] __asm__("__stop_parspan_entries");

typedef struct {
  ParspanModule module;
  ParspanAbi *abi;         /* written last; NULL once the module is unloaded */
  ParspanRuntime *runtime; /* NULL if it has none of its own */
} Caller;

/* Both lists only grow, and are read without the lock. */
static struct {
  ParspanSpinLock lock;
  size_t n_runtimes;
  size_t n_callers;
  ParspanRuntime runtimes[PARSPAN_MAX_RUNTIMES];
  Caller callers[MAX_CALLERS];
} known;

/* Volatile, since glibc declares that the loader's functions never come back here. */
static PARSPAN_THREAD_LOCAL volatile unsigned resolving;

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

bool parspan_entry_is_known(const char *name) {
  for (const ParspanEntry *entry = first_entry; entry < entries_end; entry++)
    if (strcmp(entry->name, name) == 0)
      return true;
  return false;
}

static ParspanAbi *abi_of(const Caller *caller) {
  return __atomic_load_n(&caller->abi, __ATOMIC_ACQUIRE);
}

static const Caller *find_caller(const ParspanAbi *abi, const void *inside) {
  size_t count = __atomic_load_n(&known.n_callers, __ATOMIC_ACQUIRE);
  for (const Caller *caller = known.callers; caller < known.callers + count; caller++)
    if (abi_of(caller) == abi && parspan_module_holds(&caller->module, inside))
      return caller;
  return NULL;
}

static void remember_caller(ParspanAbi *abi, const ParspanModule *module, ParspanRuntime *runtime) {
  parspan_spin_lock(&known.lock);
  size_t index = 0;
  while (index < known.n_callers && abi_of(&known.callers[index]))
    index++;
  if (index < MAX_CALLERS && !find_caller(abi, (const void *)module->start)) {
    known.callers[index].module = *module;
    known.callers[index].runtime = runtime;
    __atomic_store_n(&known.callers[index].abi, abi, __ATOMIC_RELEASE);
    __atomic_store_n(&known.n_callers, known.n_callers + (index == known.n_callers),
                     __ATOMIC_RELEASE);
  }
  parspan_spin_unlock(&known.lock);
}

/* A body that ends in a call makes us, who called the body, seem to be the caller. */
void parspan_abi_init(ParspanAbi *abi) {
  PARSPAN_VISIT();
  ParspanModule own;
  abi->is_linked = dlsym(RTLD_NEXT, abi->marker);
  dlerror();
  if (!abi->is_linked && parspan_module_find(abi, &own))
    remember_caller(abi, &own, NULL);
}

/* The next plug-in may come to the same address, with another runtime. */
PARSPAN_EXPORT int dlclose(void *handle) {
  int result = PARSPAN_NEXT(dlclose)(handle);
  size_t count = __atomic_load_n(&known.n_callers, __ATOMIC_ACQUIRE);
  for (Caller *caller = known.callers; caller < known.callers + count; caller++) {
    ParspanModule now;
    if (abi_of(caller) && (!parspan_module_find((const void *)caller->module.start, &now) ||
                           now.name != caller->module.name))
      __atomic_store_n(&caller->abi, NULL, __ATOMIC_RELEASE);
  }
  return result;
}

static bool leads_into(const ParspanImport *import, const void *module) {
  return parspan_module_holds(module, import->target);
}

static bool is_bound_to(const ParspanModule *module, const ParspanRuntime *runtime) {
  return runtime && parspan_imports_find(module, leads_into, &runtime->module);
}

static ParspanRuntime *linked_runtime(const ParspanAbi *abi, const ParspanModule *module) {
  void *handle = open_loaded(module);
  if (!handle)
    return NULL;
  ParspanRuntime *runtime = parspan_runtime_at(dlsym(handle, abi->marker));
  dlclose(handle);
  return runtime;
}

/* The calls that we do not wrap go where the loader has bound them, so the others must follow.
 * It prefers the global scope, but a runtime may have come there after the module was bound. */
static ParspanRuntime *runtime_of(const ParspanAbi *abi, const ParspanModule *module,
                                  ParspanRuntime *global) {
  ParspanRuntime *linked = linked_runtime(abi, module);
  if (is_bound_to(module, linked))
    return linked;
  if (is_bound_to(module, global))
    return global;
  return linked && global && parspan_module_is_older(&global->module, module) ? global : linked;
}

static ParspanRuntime *ask_loader(ParspanAbi *abi, const ParspanModule *module) {
  ParspanRuntime *global = parspan_runtime_at(dlsym(RTLD_NEXT, abi->marker));
  ParspanRuntime *runtime = abi->is_linked || !module ? global : runtime_of(abi, module, global);
  dlerror();
  if (abi->is_linked)
    __atomic_store_n(&abi->global, global, __ATOMIC_RELEASE);
  if (runtime || global)
    __atomic_store_n(&abi->latest, runtime ? runtime : global, __ATOMIC_RELEASE);
  return runtime;
}

/* A worker that asks the loader would wait for ever if its team was started by a constructor. */
static ParspanRuntime *resolve(ParspanAbi *abi, const void *inside, ParspanRuntime *running) {
  PARSPAN_VISIT();
  ParspanModule module;
  if (!parspan_module_find(inside, &module))
    return running ? running : ask_loader(abi, NULL);
  bool is_the_teams = running && !abi->is_linked && parspan_module_needs(&module, &running->module);
  ParspanRuntime *runtime = is_the_teams ? running : ask_loader(abi, &module);
  if (runtime || __atomic_load_n(&abi->latest, __ATOMIC_ACQUIRE))
    remember_caller(abi, &module, runtime);
  return runtime;
}

/* A caller with no runtime of its own is a library that leaves the linking to the plug-in that
 * loads it, or only seems to call because the function that it called ended in the call. */
static ParspanRuntime *search(ParspanAbi *abi, const void *inside, ParspanRuntime *running) {
  static PARSPAN_THREAD_LOCAL const ParspanAbi *last_abi;
  static PARSPAN_THREAD_LOCAL ParspanRuntime *last_used;
  ParspanRuntime *runtime = __atomic_load_n(&abi->global, __ATOMIC_ACQUIRE);
  if (runtime)
    return runtime;
  const Caller *caller = find_caller(abi, inside);
  runtime = caller ? caller->runtime : find_runtime(inside);
  if (!caller && !runtime) {
    resolving++;
    runtime = resolve(abi, inside, running);
    resolving--;
  }
  if (runtime || running) {
    last_abi = abi;
    last_used = runtime ? runtime : running;
  }
  return last_abi == abi ? last_used : __atomic_load_n(&abi->latest, __ATOMIC_ACQUIRE);
}

ParspanRuntime *parspan_runtime_search(ParspanAbi *abi, const void *inside,
                                       ParspanRuntime *running) {
  return resolving ? NULL : search(abi, inside, running);
}

/* There is nothing to call, and without us the loader would end the process likewise. */
static _Noreturn void fail_to_link(const char *name) {
  dprintf(STDERR_FILENO, "parspan: the program calls %s, but is not linked to its library.\n",
          name);
  _exit(LOADER_FAILURE);
}

ParspanRuntime *parspan_runtime_require(ParspanAbi *abi, const void *inside,
                                        ParspanRuntime *running) {
  ParspanRuntime *runtime = search(abi, inside, running);
  if (!runtime)
    fail_to_link(abi->name);
  return runtime;
}

/* The program's own handle stands for the global scope, where it would find our wrapper. */
static void *find_in_plugin(const char *name, const void *inside) {
  ParspanModule module;
  bool is_plugin = parspan_module_find(inside, &module) && *module.name &&
                   !parspan_module_holds(&module, &known);
  void *handle = is_plugin ? open_loaded(&module) : NULL;
  void *found = handle ? dlsym(handle, name) : NULL;
  if (handle)
    dlclose(handle);
  dlerror();
  return found;
}

void *parspan_entry_find_elsewhere(const char *name, const void *inside) {
  PARSPAN_VISIT();
  void *found = dlsym(RTLD_NEXT, name);
  return found ? found : find_in_plugin(name, inside);
}

void *parspan_entry_require(void **cache, const char *name, const void *inside) {
  void *found = parspan_next(cache, name, NULL);
  if (!found && !(found = parspan_entry_find_elsewhere(name, inside)))
    fail_to_link(name);
  return found;
}
