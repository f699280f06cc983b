/* The processors' events, from libpfm4's tables. */
#include "launcher/events/events.h"

#include <perfmon/pfmlib_perf_event.h>

const char *parspan_tables_encode(const char *name, ParspanCountable *event) {
  struct perf_event_attr attr = {0};
  pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
  int status = pfm_initialize();
  if (status == PFM_SUCCESS)
    status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
  *event = (ParspanCountable){.type = attr.type,
                              .config = {attr.config, attr.config1, attr.config2},
                              .exclude_user = attr.exclude_user,
                              .exclude_kernel = attr.exclude_kernel};
  return status == PFM_SUCCESS ? NULL : pfm_strerror(status);
}

static void add_name(GPtrArray *names, const char *event, const char *mask) {
  g_autofree char *name = g_strjoin(":", event, mask, NULL);
  g_ptr_array_add(names, g_ascii_strdown(name, -1));
}

/* An event with unit masks is listed with each of them. */
static void list_event(GPtrArray *names, int index) {
  pfm_event_info_t event = {.size = sizeof event};
  if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
    return;
  guint before = names->len;
  for (int i = 0; i < event.nattrs; i++) {
    pfm_event_attr_info_t mask = {.size = sizeof mask};
    if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
        mask.type == PFM_ATTR_UMASK)
      add_name(names, event.name, mask.name);
  }
  if (names->len == before)
    add_name(names, event.name, NULL);
}

static void list_unit(GPtrArray *names, pfm_pmu_t unit) {
  pfm_pmu_info_t info = {.size = sizeof info};
  if (pfm_get_pmu_info(unit, &info) == PFM_SUCCESS && info.is_present)
    for (int index = info.first_event; index >= 0; index = pfm_get_event_next(index))
      list_event(names, index);
}

void parspan_tables_list(GPtrArray *names) {
  for (pfm_pmu_t unit = PFM_PMU_NONE; unit < PFM_PMU_MAX; unit++)
    list_unit(names, unit);
}
