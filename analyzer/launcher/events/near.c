/* Finds what a mistyped event's name may have meant. */
#include "launcher/events/events.h"

#include "whatif/target.h"

#include <perfmon/pfmlib.h>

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

char *parspan_catalog_suggest(const char *name) {
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  add_name(names, PARSPAN_EVENTS_PRESET, NULL);
  for (ParspanEventRole role = PARSPAN_ROLE_OTHER + 1; role < PARSPAN_N_ROLES; role++)
    add_name(names, parspan_role_name(role), NULL);
  for (pfm_pmu_t unit = PFM_PMU_NONE; unit < PFM_PMU_MAX; unit++)
    list_unit(names, unit);
  return parspan_names_nearest(names, name);
}
