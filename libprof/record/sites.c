/* Numbers each place in the program when it is first met, and records where it is. */
#include "record/process.h"

#include <string.h>
#include <sys/stat.h>

static_assert((1 << PARSPAN_SITE_SLOT_BITS) > PARSPAN_MAX_SITES, "a search must find a free slot");

ParspanSiteSlot parspan_site_slots[1 << PARSPAN_SITE_SLOT_BITS];

/* Site 0 and module 0 mean "unknown". */
static struct {
  ParspanSpinLock lock;
  uint32_t last_site;
  uint32_t last_module;
  ParspanModule modules[PARSPAN_MAX_MODULES];
  ParspanSiteSlot *slots[PARSPAN_MAX_SITES];
} known;

static void record_module(uint32_t index, const ParspanModule *module) {
  static char real_path[PATH_MAX];
  const char *path = parspan_module_path(module, real_path);
  struct stat status = {0};
  stat(path, &status);
  parspan_fact(PARSPAN_RECORD_MODULE,
               PARSPAN_FIELDS(PARSPAN_NUMBER(index), parspan_field_text(path),
                              parspan_field_bytes(module->build_id, module->build_id_size),
                              PARSPAN_NUMBER(status.st_mtime)));
}

static uint32_t module_index(const ParspanModule *module) {
  if (!module->name)
    return 0;
  for (uint32_t i = known.last_module; i > 0; i--)
    if (memcmp(&known.modules[i], module, sizeof *module) == 0)
      return i;
  if (known.last_module + 1 == PARSPAN_MAX_MODULES)
    return 0;
  known.modules[++known.last_module] = *module;
  record_module(known.last_module, module);
  return known.last_module;
}

static void record_site(uint32_t site, ParspanSiteKind kind, const ParspanPlace *place,
                        const ParspanModule *call, const ParspanModule *body) {
  uint32_t call_module = module_index(call);
  uint32_t body_module = module_index(body);
  parspan_fact(PARSPAN_RECORD_SITE,
               PARSPAN_FIELDS(PARSPAN_NUMBER(site), PARSPAN_NUMBER(kind),
                              PARSPAN_NUMBER(call_module),
                              PARSPAN_NUMBER(call_module ? (uintptr_t)place->call - call->bias : 0),
                              PARSPAN_NUMBER(body_module),
                              PARSPAN_NUMBER(body_module ? (uintptr_t)place->body - body->bias : 0),
                              parspan_field_text(place->location)));
}

uint32_t parspan_site_register(ParspanSiteKind kind, const ParspanPlace *place) {
  if (__atomic_load_n(&known.last_site, __ATOMIC_RELAXED) + 1 == PARSPAN_MAX_SITES) {
    parspan_notice(PARSPAN_NOTICE_SITE_LIMIT, 0, NULL);
    return 0;
  }
  PARSPAN_VISIT();
  /* These take the loader's lock, which must never be waited for under ours. */
  ParspanModule call = {0};
  ParspanModule body = {0};
  if (!parspan_address_is_in_runtime(place->call))
    parspan_module_find(place->call, &call);
  parspan_module_find(place->body, &body);

  uint32_t site;
  parspan_spin_lock(&known.lock);
  ParspanSiteSlot *slot = parspan_site_find(kind, place, &site);
  if (!site && known.last_site + 1 < PARSPAN_MAX_SITES) {
    site = __atomic_add_fetch(&known.last_site, 1, __ATOMIC_RELAXED);
    known.slots[site] = slot;
    record_site(site, kind, place, &call, &body);
    slot->place = *place;
    slot->kind = kind;
    __atomic_store_n(&slot->site, site, __ATOMIC_RELEASE);
  }
  parspan_spin_unlock(&known.lock);
  return site;
}

void parspan_sites_forget(void) {
  for (; known.last_site > 0; known.last_site--)
    if (known.slots[known.last_site])
      known.slots[known.last_site]->site = 0;
  known.last_module = 0;
  known.lock = (ParspanSpinLock){0};
}
