#include "profile/symbols.h"

#include "profile/debuginfo.h"
#include "profile/demangle.h"

#include <string.h>

/* The compiler's own ";file;function;line;column;;", which clang fills in under -g.
 * It is split from the right, since a file's name may hold a semicolon. */
static bool parse_location(const char *location, ParspanSourceName *name) {
  g_auto(GStrv) fields = g_strsplit(location ? location : "", ";", -1);
  guint count = g_strv_length(fields);
  guint64 line = 0;
  if (count < 7 || !g_ascii_string_to_unsigned(fields[count - 4], 10, 1, UINT32_MAX, &line, NULL))
    return false;
  name->line = (uint32_t)line;
  name->function =
      strcmp(fields[count - 5], "unknown") ? parspan_symbol_tidy(fields[count - 5]) : NULL;
  char *function = g_steal_pointer(&fields[count - 5]);
  name->file = g_strjoinv(";", fields + 1);
  fields[count - 5] = function;
  return true;
}

typedef struct {
  ParspanPart *part;
  GHashTable *opened; /* ParspanDebugInfo or NULL, by module */
} Modules;

static ParspanDebugInfo *debug_info(Modules *modules, uint32_t index) {
  void *info = NULL;
  if (!index || g_hash_table_lookup_extended(modules->opened, GUINT_TO_POINTER(index), NULL, &info))
    return info;
  const ParspanRecordedModule *module =
      &g_array_index(modules->part->modules, ParspanRecordedModule, index);
  info = parspan_debug_info_open(module);
  if (!info)
    g_ptr_array_add(modules->part->stale_modules, g_strdup(module->path));
  g_hash_table_insert(modules->opened, GUINT_TO_POINTER(index), info);
  return info;
}

static ParspanSourceName look_up(Modules *modules, const ParspanRecordedSite *site) {
  ParspanDebugInfo *body = debug_info(modules, site->body.module);
  if (body)
    return parspan_debug_info_name_body(body, site->body.offset);
  ParspanDebugInfo *call = debug_info(modules, site->call.module);
  return call ? parspan_debug_info_name_call(call, site->call.offset) : (ParspanSourceName){0};
}

/* The location has the pragma's own line, but the file only as the compiler's command named it. */
static void name_site(Modules *modules, ParspanRecordedSite *site) {
  ParspanSourceName found = look_up(modules, site);
  if (!parse_location(site->location, &site->name)) {
    site->name = found;
    return;
  }
  if (found.file && strcmp(basename(found.file), basename(site->name.file)) == 0) {
    g_free(site->name.file);
    site->name.file = g_steal_pointer(&found.file);
  }
  if (!site->name.function)
    site->name.function = g_steal_pointer(&found.function);
  parspan_source_name_clear(&found);
}

void parspan_part_name_sites(ParspanPart *part) {
  g_autoptr(GHashTable) opened =
      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)parspan_debug_info_free);
  Modules modules = {part, opened};
  for (guint i = 1; i < part->sites->len; i++) {
    ParspanRecordedSite *site = &g_array_index(part->sites, ParspanRecordedSite, i);
    if (!site->named)
      name_site(&modules, site);
    site->named = true;
  }
}
