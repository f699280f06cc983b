/* Notes each libgomp that is used, and the calls to it that the wrappers do not follow. */
#include "gnu.h"

#include "wrap/imports.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static_assert(PARSPAN_MAX_RUNTIMES <= 8 * sizeof parspan_omp.announced, "a bit for each");

/* These neither start work nor wait for it. */
static bool needs_no_wrapper(const char *name) {
  static const char names[] =
      " add_alloc alloc cancel cancellation_point error free is_alloc loop_end_nowait"
      " offload_register offload_register_ver offload_unregister offload_unregister_ver ordered_end"
      " scope_start sections_end_nowait target_data target_data_ext target_end_data"
      " target_map_indirect_ptr target_update task_reduction_remap taskgroup_reduction_register"
      " taskgroup_reduction_unregister taskyield teams teams4 warning ";
  char word[64];
  snprintf(word, sizeof word, " %.60s ", name + strlen("GOMP_"));
  return strstr(names, word);
}

static bool starts_with(const char *name, const char *stem) {
  return strncmp(name, stem, strlen(stem)) == 0;
}

static void notice_unknown(const char *name) {
  char text[160];
  snprintf(text, sizeof text, "calls to %.100s, which this parspan does not know", name);
  parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, text);
}

/* conda's libgomp.so.1 can be a link to its libomp. */
static bool is_libomp(const ParspanModule *module) {
  char path[PATH_MAX];
  return realpath(module->name, path) &&
         parspan_library_classify(path) == PARSPAN_LIBRARY_LLVM_OPENMP;
}

/* RTLD_DEEPBIND binds a plug-in to its libgomp directly. */
static void notice_bypass(const void *target) {
  ParspanModule module;
  if (parspan_module_find(target, &module) &&
      parspan_library_classify(module.name) == PARSPAN_LIBRARY_GNU_OPENMP && !is_libomp(&module) &&
      parspan_thread_attach_root())
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_HIDDEN, &module);
}

static bool notice_import(const ParspanImport *import, const void *unused) {
  const char *name = import->name;
  if (name[0] != 'G' || starts_with(name, "GOMP_PLUGIN_"))
    return false;
  if (starts_with(name, "GOACC_parallel"))
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "OpenACC's regions");
  else if (starts_with(name, "GOMP_") && !parspan_entry_is_known(name) && !needs_no_wrapper(name))
    notice_unknown(name);
  else if (starts_with(name, "GOMP_parallel"))
    notice_bypass(import->target);
  return false;
}

/* Not so where libomp has loaded this library as its tool. */
static bool are_wrappers_global(void) {
  void *program = dlopen(NULL, RTLD_LAZY);
  bool found = dlsym(program, "parspan_annotate_1");
  dlerror();
  return found;
}

/* Also at the exit, for the plug-ins that came later. */
__attribute__((destructor)) static void notice_imports(void) {
  PARSPAN_VISIT();
  if (parspan_library_is_loaded(PARSPAN_LIBRARY_GNU_OPENMP) && are_wrappers_global())
    parspan_imports_find(NULL, notice_import, NULL);
}

ParspanThread *parspan_gnu_announce(const ParspanRuntime *runtime) {
  static const ParspanRuntime *searched_for;
  parspan_omp_init();
  parspan_omp.announced |= 1U << runtime->index;
  ParspanThread *thread = parspan_thread_attach_root();
  if (!thread || !thread->has_task) /* a worker only follows a thread that has been here */
    return thread;
  parspan_notice_module(PARSPAN_NOTICE_RUNTIME, &runtime->module);
  if (__atomic_exchange_n(&searched_for, runtime, __ATOMIC_RELAXED) != runtime)
    notice_imports();
  return thread;
}
