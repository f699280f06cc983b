/* The tool's life: what the runtime calls to start and to stop it. */
#include "callbacks.h"

#include <stdio.h>

ompt_get_task_info_t parspan_get_task_info[PARSPAN_MAX_RUNTIMES];

void parspan_omp_notice_unknown(const char *what, unsigned value) {
  PARSPAN_VISIT();
  char text[96];
  snprintf(text, sizeof text, "%s %u, which is newer than this parspan", what, value);
  parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, text);
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *tool_data) {
  PARSPAN_VISIT();
  ParspanRuntime *runtime = parspan_runtime_at((const void *)lookup);
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  if (!parspan_thread_attach_root() || !runtime)
    return 0;
  parspan_get_task_info[runtime->index] = (ompt_get_task_info_t)lookup("ompt_get_task_info");
  runtime->observed = set && parspan_get_task_info[runtime->index] &&
                      parspan_regions_register(set) && parspan_tasks_register(set) &&
                      parspan_waits_register(set);
  if (!runtime->observed) {
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_HIDDEN, &runtime->module);
    return 0;
  }
  parspan_worksharing_register(set);
  parspan_mutexes_register(set);
  parspan_notice_module(PARSPAN_NOTICE_RUNTIME, &runtime->module);
  return 1;
}

/* Usually the process is ending, but omp_pause_resource_all() also ends the events for good. */
static void finalize(ompt_data_t *tool_data) {
  parspan_notice(PARSPAN_NOTICE_RUNTIME_STOPPED, parspan_arch_ticks(), NULL);
}

PARSPAN_EXPORT ompt_start_tool_result_t *ompt_start_tool(unsigned omp_version,
                                                         const char *runtime_version) {
  static ompt_start_tool_result_t result = {
      .initialize = initialize, .finalize = finalize, .tool_data = {0}};
  return &result;
}
