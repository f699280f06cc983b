/* Finds what a mistyped event's name may have meant. */
#include "launcher/events/events.h"

#include "whatif/target.h"

char *parspan_catalog_suggest(const char *name) {
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(names, g_strdup(PARSPAN_EVENTS_PRESET));
  for (ParspanEventRole role = PARSPAN_ROLE_OTHER + 1; role < PARSPAN_N_ROLES; role++)
    g_ptr_array_add(names, g_strdup(parspan_role_name(role)));
  parspan_tables_list(names);
  return parspan_names_nearest(names, name);
}
