/* The objects loaded into the process, and which of them are runtimes. */
#include "record/process.h"

#include "format/names.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

#define MAX_RUNTIMES 40
/* For one of our libraries. A slower start is the doing of the program's. */
#define LONGEST_LOAD_NS 400000

static struct {
  ParspanSpinLock lock;
  size_t count;
  ParspanModule modules[MAX_RUNTIMES];
} runtimes;

static size_t padded(size_t size) {
  return (size + 3) & ~(size_t)3;
}

static void find_build_id(ParspanModule *module, const ElfW(Phdr) * segment) {
  const uint8_t *at = (const uint8_t *)(module->bias + segment->p_vaddr);
  const uint8_t *end = at + segment->p_memsz;
  while (at + sizeof(ElfW(Nhdr)) <= end) {
    const ElfW(Nhdr) *note = (const void *)at;
    const uint8_t *name = at + sizeof *note;
    const uint8_t *value = name + padded(note->n_namesz);
    at = value + padded(note->n_descsz);
    if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
        memcmp(name, "GNU", sizeof "GNU") == 0) {
      module->build_id = value;
      module->build_id_size = note->n_descsz;
    }
  }
}

typedef struct {
  const void *address;
  ParspanModule *module;
} Search;

static ParspanModule measure_module(const struct dl_phdr_info *info) {
  ParspanModule module = {.start = UINTPTR_MAX, .bias = info->dlpi_addr, .name = info->dlpi_name};
  for (size_t i = 0; i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
    uintptr_t start = module.bias + segment->p_vaddr;
    if (segment->p_type == PT_LOAD) {
      module.start = start < module.start ? start : module.start;
      module.end = start + segment->p_memsz > module.end ? start + segment->p_memsz : module.end;
    }
  }
  return module;
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *data) {
  const Search *search = data;
  ParspanModule module = measure_module(info);
  if (!module.end || !parspan_module_holds(&module, search->address))
    return 0;
  for (size_t i = 0; i < info->dlpi_phnum; i++)
    if (info->dlpi_phdr[i].p_type == PT_NOTE)
      find_build_id(&module, &info->dlpi_phdr[i]);
  *search->module = module;
  return 1;
}

bool parspan_module_find(const void *address, ParspanModule *module) {
  return address && dl_iterate_phdr(visit_module, &(Search){address, module});
}

void parspan_module_mark_runtime(const ParspanModule *module) {
  parspan_spin_lock(&runtimes.lock);
  if (runtimes.count < MAX_RUNTIMES) {
    runtimes.modules[runtimes.count] = *module;
    __atomic_store_n(&runtimes.count, runtimes.count + 1, __ATOMIC_RELEASE);
  }
  parspan_spin_unlock(&runtimes.lock);
}

bool parspan_address_is_in_runtime(const void *address) {
  size_t count = __atomic_load_n(&runtimes.count, __ATOMIC_ACQUIRE);
  for (size_t i = 0; i < count; i++)
    if (parspan_module_holds(&runtimes.modules[i], address))
      return true;
  return false;
}

static int is_runtime(struct dl_phdr_info *info, size_t size, void *data) {
  ParspanLibrary library = parspan_library_classify(info->dlpi_name);
  return library != PARSPAN_LIBRARY_OTHER && library != PARSPAN_LIBRARY_CXX;
}

bool parspan_modules_have_runtime(void) {
  return dl_iterate_phdr(is_runtime, NULL);
}

static int notice_runtime(struct dl_phdr_info *info, size_t size, void *data) {
  if (is_runtime(info, size, data)) {
    ParspanModule module = measure_module(info);
    parspan_notice_module(PARSPAN_NOTICE_RUNTIME_LOADED, &module);
  }
  return 0;
}

void parspan_modules_notice_runtimes(void) {
  dl_iterate_phdr(notice_runtime, NULL);
}

typedef struct {
  uint64_t all;
  uint64_t ours;
} Census;

static int count_module(struct dl_phdr_info *info, size_t size, void *data) {
  Census *census = data;
  census->all++;
  census->ours += strstr(info->dlpi_name, "libparspan-") != NULL;
  return 0;
}

/* The loader cannot be timed, but mapping a small library costs much the same whichever it is. */
uint64_t parspan_modules_own_share_ns(uint64_t loading_ns) {
  Census census = {0};
  dl_iterate_phdr(count_module, &census);
  uint64_t each_ns = census.all ? loading_ns / census.all : 0;
  return census.ours * (each_ns < LONGEST_LOAD_NS ? each_ns : LONGEST_LOAD_NS);
}

const char *parspan_module_path(const ParspanModule *module, char path[PATH_MAX]) {
  return realpath(*module->name ? module->name : "/proc/self/exe", path) ? path : module->name;
}

void parspan_notice_module(ParspanNotice notice, const ParspanModule *module) {
  PARSPAN_VISIT();
  char path[PATH_MAX];
  parspan_notice(notice, 0, parspan_module_path(module, path));
}
