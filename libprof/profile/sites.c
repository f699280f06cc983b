#include "profile/sites.h"

#include <inttypes.h>
#include <string.h>

static ParspanSite describe(const ParspanPart *part, const ParspanRecordedSite *recorded) {
  ParspanAddress address = recorded->body.module ? recorded->body : recorded->call;
  return (ParspanSite){
      .kind = recorded->kind,
      .name = recorded->name,
      .module = g_array_index(part->modules, ParspanRecordedModule, address.module).path,
      .offset = address.offset,
      .by_gcc = recorded->body.module && !recorded->location && !recorded->callers,
  };
}

static char *identity(const ParspanSite *site) {
  if (site->name.file && !site->name.is_approximate)
    return g_strdup_printf("%d line %u %s", site->kind, site->name.line, site->name.file);
  return g_strdup_printf("%d at %" G_GUINT64_FORMAT " %s", site->kind, site->offset,
                         site->module ? site->module : "");
}

ParspanSites *parspan_sites_new(const ParspanPart *part) {
  ParspanSites *sites = g_new0(ParspanSites, 1);
  sites->n_numbers = part->sites->len;
  sites->by_number = g_new0(uint32_t, sites->n_numbers);
  sites->at =
      g_new0(ParspanSite, 2 * ((size_t)sites->n_numbers + PARSPAN_SITE_INDEX_FIRST_RECORDED));
  sites->at[PARSPAN_SITE_INDEX_FOREIGN_THREAD].kind = PARSPAN_SITE_THREAD;

  uint32_t count = PARSPAN_SITE_INDEX_FIRST_RECORDED;
  g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (uint32_t number = 1; number < sites->n_numbers; number++) {
    ParspanSite site = describe(part, &g_array_index(part->sites, ParspanRecordedSite, number));
    if (site.name.is_internal)
      continue;
    char *key = identity(&site);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(seen, key));
    if (!index) {
      index = count++;
      sites->at[index] = site;
    }
    g_hash_table_insert(seen, key, GUINT_TO_POINTER(index));
    sites->by_number[number] = index;
  }
  for (uint32_t i = 0; i < count; i++)
    sites->at[count + i] = (ParspanSite){.kind = PARSPAN_SITE_SERIAL, .before = i};
  sites->count = 2 * count;
  return sites;
}

void parspan_sites_free(ParspanSites *sites) {
  g_free(sites->at);
  g_free(sites->by_number);
  g_free(sites);
}

char *parspan_site_where(const ParspanSite *site) {
  if (site->name.file)
    return g_strdup_printf("%s:%u", basename(site->name.file), site->name.line);
  if (site->module)
    return g_strdup_printf("%s+0x%" PRIx64, basename(site->module), site->offset);
  return g_strdup("an unknown place");
}

char *parspan_sites_identify(const ParspanSites *sites, uint32_t site) {
  const ParspanSite *own = &sites->at[site];
  bool is_serial = own->kind == PARSPAN_SITE_SERIAL;
  g_autofree char *place = identity(is_serial ? &sites->at[own->before] : own);
  return g_strconcat(is_serial ? "before " : "", place, NULL);
}
