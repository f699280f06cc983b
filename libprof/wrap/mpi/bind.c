#include "wrap/mpi/bind.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

/* The program's own handle would lead back to the wrapper. */
static void *find_behind(const char *module, const char *name) {
  void *handle = *module ? dlopen(module, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  void *real = handle ? dlsym(handle, name) : NULL;
  if (handle)
    dlclose(handle);
  ParspanModule own;
  return parspan_module_find((const void *)find_behind, &own) && parspan_module_holds(&own, real)
             ? NULL
             : real;
}

typedef struct {
  size_t skip;
  char name[PATH_MAX];
} Choice;

static int choose_module(struct dl_phdr_info *info, size_t size, void *data) {
  Choice *choice = data;
  if (choice->skip-- > 0)
    return 0;
  snprintf(choice->name, sizeof choice->name, "%s", info->dlpi_name);
  return 1;
}

/* After a tail call, the caller is not the module that was linked to MPI. dlopen() inside
 * dl_iterate_phdr() would take the loader's two locks in the wrong order. */
static void *find_anywhere(const char *name) {
  void *real = NULL;
  Choice choice;
  for (size_t i = 0; !real && (choice.skip = i, dl_iterate_phdr(choose_module, &choice)); i++)
    real = find_behind(choice.name, name);
  return real;
}

/* The handle is never closed, so the address stays good. */
static void pin(const void *real) {
  ParspanModule module;
  if (parspan_module_find(real, &module) && *module.name)
    dlopen(module.name, RTLD_LAZY | RTLD_NOLOAD);
}

static void remember(ParspanMpiEntry *entry, const ParspanModule *callers, void *real) {
  ParspanMpiBinding *binding = malloc(sizeof *binding);
  if (!binding)
    return;
  *binding = (ParspanMpiBinding){
      .callers = *callers, .real = real, .next = __atomic_load_n(&entry->local, __ATOMIC_RELAXED)};
  while (!__atomic_compare_exchange_n(&entry->local, &binding->next, binding, false,
                                      __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    ;
}

static void *find_local(ParspanMpiEntry *entry, const void *caller) {
  /* Generated code is in no module. */
  ParspanModule callers = {.start = (uintptr_t)caller, .end = (uintptr_t)caller + 1, .name = ""};
  parspan_module_find(caller, &callers);
  void *real = find_behind(callers.name, entry->name);
  real = real ? real : find_anywhere(entry->name);
  if (real)
    remember(entry, &callers, real);
  return real;
}

/* It looks for the same name and not for PMPI's, so other tools and stub libraries still work. */
static void *resolve(ParspanMpiEntry *entry, const void *caller) {
  PARSPAN_VISIT();
  void *real = dlsym(RTLD_NEXT, entry->name);
  if (real)
    __atomic_store_n(&entry->global, real, __ATOMIC_RELAXED);
  else
    real = find_local(entry, caller);
  pin(real);
  dlerror(); /* the program must not find our failed look-ups there */
  return real;
}

void *parspan_mpi_bind(ParspanMpiEntry *entry, const void *caller) {
  for (const ParspanMpiBinding *binding = __atomic_load_n(&entry->local, __ATOMIC_ACQUIRE); binding;
       binding = binding->next)
    if (parspan_module_holds(&binding->callers, caller))
      return binding->real;
  void *global = __atomic_load_n(&entry->global, __ATOMIC_RELAXED);
  return global ? global : resolve(entry, caller);
}

/* The global scope comes first, since the program may have its own copy of a variable. */
void *parspan_mpi_find(const char *name, const void *caller) {
  PARSPAN_VISIT();
  ParspanModule callers = {.name = ""};
  parspan_module_find(caller, &callers);
  void *found = dlsym(RTLD_DEFAULT, name);
  found = found ? found : find_behind(callers.name, name);
  found = found ? found : find_anywhere(name);
  dlerror();
  return found;
}
