#include "profile/sites.h"

#include "profile/found.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static ParspanSite describe(const ParspanPart *part, const ParspanRecordedSite *recorded) {
  ParspanAddress address = recorded->body.module ? recorded->body : recorded->call;
  bool is_numbered =
      recorded->kind == PARSPAN_SITE_STAGE && recorded->location && *recorded->location;
  return (ParspanSite){
      .kind = recorded->kind,
      .name = recorded->name,
      .module = g_array_index(part->modules, ParspanRecordedModule, address.module).path,
      .offset = address.offset,
      .by_gcc = recorded->body.module && !recorded->location && !recorded->callers,
      .stage = is_numbered ? (uint32_t)strtoul(recorded->location + 1, NULL, 10) : 0,
      .is_parallel_stage = is_numbered && *recorded->location == 'p',
  };
}

static char *identity(const ParspanSite *site) {
  g_autofree char *kind = site->stage ? g_strdup_printf("%d#%u", site->kind, site->stage)
                                      : g_strdup_printf("%d", site->kind);
  if (site->name.file && !site->name.is_approximate)
    return g_strdup_printf("%s line %u %s", kind, site->name.line, site->name.file);
  return g_strdup_printf("%s at %" G_GUINT64_FORMAT " %s", kind, site->offset,
                         site->module ? site->module : "");
}

static uint32_t add(ParspanSites *sites, GHashTable *seen, ParspanSite site) {
  char *key = identity(&site);
  uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(seen, key));
  if (!index) {
    index = sites->count++;
    sites->at[index] = site;
  }
  g_hash_table_insert(seen, key, GUINT_TO_POINTER(index));
  return index;
}

static void add_found(ParspanSites *sites, GHashTable *seen, const ParspanFoundSite *found) {
  ParspanSite site = {.kind = parspan_found_site_kind(found),
                      .name = found->name,
                      .module = found->module.path,
                      .offset = found->offset,
                      .is_found = true};
  sites->found[found->number] =
      (ParspanFound){.site = found->flags & PARSPAN_FOUND_BY_RUNTIME ? 0 : add(sites, seen, site),
                     .kind = (uint8_t)found->kind,
                     .flags = (uint8_t)found->flags};
}

static bool is_same_place(const ParspanSite *a, const ParspanSite *b) {
  return g_strcmp0(a->name.file, b->name.file) == 0 &&
         (a->name.file ? a->name.line == b->name.line : a->offset == b->offset);
}

static void mark_shared_places(ParspanSites *sites) {
  for (ParspanSite *site = sites->at; site < sites->at + sites->count; site++)
    for (const ParspanSite *other = sites->at; site->stage && other < sites->at + sites->count;
         other++)
      site->shares_place |= other != site && is_same_place(site, other);
}

/* Sites are in the order in which they came, so those of a running process keep their indices. */
ParspanSites *parspan_sites_new(const ParspanPart *part) {
  ParspanSites *sites = g_new(ParspanSites, 1);
  size_t most = (size_t)PARSPAN_SITE_INDEX_FIRST_RECORDED + part->sites->len + part->found->len;
  *sites = (ParspanSites){.at = g_new0(ParspanSite, 2 * most),
                          .count = PARSPAN_SITE_INDEX_FIRST_RECORDED,
                          .by_number = g_new0(uint32_t, part->sites->len),
                          .n_numbers = part->sites->len};
  sites->at[PARSPAN_SITE_INDEX_FOREIGN_THREAD].kind = PARSPAN_SITE_THREAD;
  const ParspanFoundSite *found = (const ParspanFoundSite *)part->found->data;
  for (guint i = 0; i < part->found->len; i++)
    sites->n_found = MAX(sites->n_found, found[i].number + 1);
  sites->found = g_new0(ParspanFound, sites->n_found);

  g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  guint next = 0;
  for (uint32_t number = 1; number < sites->n_numbers; number++) {
    while (next < part->found->len && found[next].after <= number)
      add_found(sites, seen, &found[next++]);
    ParspanSite site = describe(part, &g_array_index(part->sites, ParspanRecordedSite, number));
    sites->by_number[number] = site.name.is_internal ? 0 : add(sites, seen, site);
  }
  while (next < part->found->len)
    add_found(sites, seen, &found[next++]);
  mark_shared_places(sites);
  for (uint32_t i = 0; i < sites->count; i++)
    sites->at[sites->count + i] = (ParspanSite){.kind = PARSPAN_SITE_SERIAL, .before = i};
  sites->count *= 2;
  return sites;
}

void parspan_sites_free(ParspanSites *sites) {
  g_free(sites->at);
  g_free(sites->by_number);
  g_free(sites->found);
  g_free(sites);
}

static char *place_of(const ParspanSite *site) {
  if (site->name.file)
    return g_strdup_printf("%s:%u", basename(site->name.file), site->name.line);
  if (site->module)
    return g_strdup_printf("%s+0x%" PRIx64, basename(site->module), site->offset);
  return g_strdup("an unknown place");
}

char *parspan_site_where(const ParspanSite *site) {
  g_autofree char *place = place_of(site);
  return site->shares_place ? g_strdup_printf("%s#%u", place, site->stage)
                            : g_steal_pointer(&place);
}

char *parspan_sites_identify(const ParspanSites *sites, uint32_t site) {
  const ParspanSite *own = &sites->at[site];
  bool is_serial = own->kind == PARSPAN_SITE_SERIAL;
  g_autofree char *place = identity(is_serial ? &sites->at[own->before] : own);
  return g_strconcat(is_serial ? "before " : "", place, NULL);
}
