/* Events by name, and their roles. */
#include "launcher/events/events.h"

#include "profile/error.h"

#include <string.h>

#define ZEN2_FILLS "data_cache_refills_from_system"
#define ZEN3_FILLS "demand_data_cache_fills_from_system"

/* The first event that this processor has stands for the role, and any of them has it. On AMD,
 * perf's cache-misses are the second level's, so fills from memory come first. */
static const struct {
  const char *name;
  const char *events[9];
} roles[PARSPAN_N_ROLES] = {
    [PARSPAN_ROLE_INSTRUCTIONS] = {"instructions",
                                   {"instructions", "inst_retired:any_p", "inst_retired:any",
                                    "retired_instructions"}},
    [PARSPAN_ROLE_CACHE_MISSES] = {"last-level-misses",
                                   {ZEN3_FILLS ":dram_io_near:dram_io_far",
                                    ZEN3_FILLS ":mem_io_lcl:mem_io_rmt",
                                    ZEN2_FILLS ":ls_mabresp_lcl_dram:ls_mabresp_rmt_dram",
                                    "cache-misses", "longest_lat_cache:miss", "llc-load-misses",
                                    "mem_load_retired:l3_miss", "mem_load_uops_retired:l3_miss"}},
    [PARSPAN_ROLE_REMOTE_MEMORY] = {"remote-memory",
                                    {"mem_load_l3_miss_retired:remote_dram",
                                     "mem_load_uops_llc_miss_retired:remote_dram",
                                     "mem_uncore_retired:remote_dram", ZEN3_FILLS ":dram_io_far",
                                     ZEN3_FILLS ":mem_io_rmt", ZEN2_FILLS ":ls_mabresp_rmt_dram",
                                     "node-load-misses"}},
    [PARSPAN_ROLE_CONTENDED_LINES] =
        {"contended-lines",
         {"mem_load_l3_hit_retired:xsnp_hitm", "mem_load_l3_hit_retired:xsnp_fwd",
          "mem_load_uops_llc_hit_retired:xsnp_hitm", "mem_load_retired:other_core_l2_hit_hitm",
          "mem_load_l3_miss_retired:remote_hitm", "mem_load_uops_llc_miss_retired:remote_hitm",
          ZEN3_FILLS ":near_cache_near_far:far_cache_near_far",
          ZEN3_FILLS ":ext_cache_lcl:ext_cache_rmt",
          ZEN2_FILLS ":ls_mabresp_lcl_cache:ls_mabresp_rmt_cache"}},
    [PARSPAN_ROLE_PAGE_FAULTS] = {"page-faults", {"page-faults"}},
    [PARSPAN_ROLE_CONTEXT_SWITCHES] = {"context-switches", {"context-switches"}},
    [PARSPAN_ROLE_MIGRATIONS] = {"cpu-migrations", {"cpu-migrations"}},
};

const char *parspan_role_name(ParspanEventRole role) {
  return roles[role].name;
}

/* Returns why there is no such event, or NULL. The name keeps room for a ":u". */
static const char *encode(const char *name, ParspanCountable *event) {
  const ParspanCountable *software = parspan_software_event_find(name);
  if (software) {
    *event = *software;
    return NULL;
  }
  const char *why_not = parspan_tables_encode(name, event);
  g_autofree char *lower = g_ascii_strdown(name, -1);
  g_strlcpy(event->name, lower, sizeof event->name - strlen(":u"));
  return why_not;
}

/* Whether it counts in the kernel does not change its role. */
static ParspanEventRole role_of(ParspanCountable event) {
  event.exclude_user = event.exclude_kernel = false;
  for (size_t role = 0; role < PARSPAN_N_ROLES; role++) {
    for (size_t i = 0; i < G_N_ELEMENTS(roles[role].events) && roles[role].events[i]; i++) {
      ParspanCountable known;
      if (!encode(roles[role].events[i], &known) && parspan_countable_equals(&known, &event))
        return (ParspanEventRole)role;
    }
  }
  return PARSPAN_ROLE_OTHER;
}

bool parspan_catalog_find_role(ParspanEventRole role, ParspanCountable *event) {
  for (size_t i = 0; i < G_N_ELEMENTS(roles[role].events) && roles[role].events[i]; i++) {
    if (!encode(roles[role].events[i], event)) {
      event->role = role;
      return true;
    }
  }
  return false;
}

static gboolean refuse_name(const char *name, const char *why_not, GError **error) {
  g_autofree char *near = parspan_catalog_suggest(name);
  return parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "this processor has no event \"%s\" (libpfm4: %s). The nearest names are %s.",
                      name, why_not, near);
}

gboolean parspan_catalog_find(const char *name, ParspanCountable *event, GError **error) {
  for (ParspanEventRole role = PARSPAN_ROLE_OTHER + 1; role < PARSPAN_N_ROLES; role++)
    if (g_ascii_strcasecmp(name, roles[role].name) == 0)
      return parspan_catalog_find_role(role, event) ||
             parspan_fail(error, PARSPAN_ERROR_FAILED,
                          "cannot count %s: no such event is known for this processor.", name);
  const char *why_not = encode(name, event);
  if (why_not)
    return refuse_name(name, why_not, error);
  event->role = role_of(*event);
  for (size_t i = 0; i < PARSPAN_N_SOFTWARE_EVENTS; i++)
    if (parspan_countable_equals(event, &parspan_software_events[i]))
      *event = parspan_software_events[i];
  return TRUE;
}
