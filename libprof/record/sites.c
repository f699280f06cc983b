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

/* A site's call, its body, then its callers. */
typedef struct {
  size_t count;
  const void *addresses[2 + PARSPAN_MAX_CALLERS];
  ParspanModule modules[2 + PARSPAN_MAX_CALLERS];
} Located;

/* This takes the loader's lock, which must never be waited for under ours. */
static void locate(Located *located, const void *address) {
  ParspanModule *module = &located->modules[located->count];
  located->addresses[located->count++] = address;
  *module = (ParspanModule){0};
  if (!parspan_address_is_in_runtime(address))
    parspan_module_find(address, module);
}

static void record_site(uint32_t site, uint8_t kind, const char *location, const Located *located,
                        bool has_callers) {
  static ParspanField fields[4 + 2 * (2 + PARSPAN_MAX_CALLERS)];
  size_t count = 0;
  fields[count++] = PARSPAN_NUMBER(site);
  fields[count++] = PARSPAN_NUMBER(kind);
  for (size_t i = 0; i < located->count; i++) {
    const ParspanModule *module = &located->modules[i];
    uint32_t index = module_index(module);
    fields[count++] = PARSPAN_NUMBER(index);
    fields[count++] = PARSPAN_NUMBER(index ? (uintptr_t)located->addresses[i] - module->bias : 0);
    if (i == 1) {
      fields[count++] = parspan_field_text(location);
      fields[count++] = PARSPAN_NUMBER(has_callers ? located->count - 1 : 0);
    }
  }
  parspan_fact(PARSPAN_RECORD_SITE, fields, count);
}

uint32_t parspan_site_register(uint32_t kind, const ParspanPlace *place,
                               const ParspanCallers *callers) {
  if (__atomic_load_n(&known.last_site, __ATOMIC_RELAXED) + 1 == PARSPAN_MAX_SITES) {
    parspan_notice(PARSPAN_NOTICE_SITE_LIMIT, 0, NULL);
    return 0;
  }
  PARSPAN_VISIT();
  Located located = {0};
  locate(&located, place->call);
  locate(&located, place->body);
  for (size_t i = 0; callers && i < callers->count; i++)
    locate(&located, callers->at[i]);

  uint32_t site;
  parspan_spin_lock(&known.lock);
  ParspanSiteSlot *slot = parspan_site_find(kind, place, &site);
  if (!site && known.last_site + 1 < PARSPAN_MAX_SITES) {
    site = __atomic_add_fetch(&known.last_site, 1, __ATOMIC_RELAXED);
    known.slots[site] = slot;
    record_site(site, (uint8_t)kind, place->location, &located, callers);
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
