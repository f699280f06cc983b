/* For a build without libpfm4: the kernel's events that mean the same on every processor. */
#include "launcher/events/events.h"

#include <linux/perf_event.h>

static const struct {
  const char *name;
  uint64_t config;
} generic[] = {
    {"cycles", PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_COUNT_HW_INSTRUCTIONS},
    {"branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_COUNT_HW_BRANCH_MISSES},
};

const char *parspan_tables_encode(const char *name, ParspanCountable *event) {
  *event = (ParspanCountable){.type = PERF_TYPE_HARDWARE};
  for (size_t i = 0; i < G_N_ELEMENTS(generic); i++) {
    if (g_ascii_strcasecmp(name, generic[i].name) == 0) {
      event->config[0] = generic[i].config;
      return NULL;
    }
  }
  return "parspan was built without it";
}

void parspan_tables_list(GPtrArray *names) {
  for (size_t i = 0; i < G_N_ELEMENTS(generic); i++)
    g_ptr_array_add(names, g_strdup(generic[i].name));
  for (size_t i = 0; i < PARSPAN_N_SOFTWARE_EVENTS; i++)
    g_ptr_array_add(names, g_strdup(parspan_software_events[i].name));
}
