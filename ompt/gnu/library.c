/* Notes each libgomp that is used, and the calls to it that the wrappers do not follow. */
#include "gnu.h"

#include "wrap/imports.h"

#include <stdio.h>
#include <string.h>

static_assert(PARSPAN_MAX_RUNTIMES <= 8 * sizeof parspan_omp.announced, "a bit for each");

/* These neither start work nor wait for it. */
static bool needs_no_wrapper(const char *name) {
  static const char *const stems[] = {
      "add_alloc",
      "alloc",
      "cancel",
      "error",
      "free",
      "is_alloc",
      "loop_end_nowait",
      "offload_",
      "ordered_end",
      "target_update",
      "PLUGIN_",
      "scope_start",
      "sections_end_now",
      "target_data",
      "target_end_",
      "target_map_ind",
      "task_reduction_",
      "taskgroup_reduction_",
      "taskyield",
      "teams",
      "warning",
  };
  for (size_t i = 0; i < sizeof stems / sizeof *stems; i++)
    if (strncmp(name + strlen("GOMP_"), stems[i], strlen(stems[i])) == 0)
      return true;
  return false;
}

static void notice_unknown(const char *name) {
  char text[160];
  snprintf(text, sizeof text, "calls to %.100s, which this parspan does not know", name);
  parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, text);
}

static bool notice_import(const ParspanImport *import, const void *unused) {
  const char *name = import->name;
  if (name[0] != 'G')
    return false;
  if (strncmp(name, "GOACC_parallel", strlen("GOACC_parallel")) == 0)
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "OpenACC's regions");
  else if (strncmp(name, "GOMP_", strlen("GOMP_")) == 0 && !parspan_entry_is_known(name) &&
           !needs_no_wrapper(name))
    notice_unknown(name);
  return false;
}

/* Also at the exit, for the plug-ins that came later. */
__attribute__((destructor)) static void notice_imports(void) {
  PARSPAN_VISIT();
  if (parspan_thread)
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
