#include "wrap/imports.h"

#include <link.h>
#include <string.h>

typedef struct {
  const ParspanModule *module;
  ParspanImportFunc *matches;
  const void *data;
} Search;

/* A module's dynamic section, and its entries by tag. */
typedef struct {
  uintptr_t bias;
  const ElfW(Dyn) * entries;
  uintptr_t values[DT_NUM];
} Dynamic;

static Dynamic read_dynamic(const struct dl_phdr_info *info) {
  static const ElfW(Dyn) none = {.d_tag = DT_NULL};
  Dynamic dynamic = {.bias = info->dlpi_addr, .entries = &none};
  for (size_t i = 0; i < info->dlpi_phnum; i++)
    if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
      dynamic.entries = (const void *)(dynamic.bias + info->dlpi_phdr[i].p_vaddr);
  for (const ElfW(Dyn) *entry = dynamic.entries; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
      dynamic.values[entry->d_tag] = entry->d_un.d_val;
  return dynamic;
}

/* The loader adds the bias only where the section is writable. */
static const void *table_of(const Dynamic *dynamic, int tag) {
  uintptr_t address = dynamic->values[tag];
  return (const void *)(address < dynamic->bias ? address + dynamic->bias : address);
}

static bool search_table(const Search *search, const Dynamic *dynamic, int tag, int size_tag) {
  const ElfW(Sym) *symbols = table_of(dynamic, DT_SYMTAB);
  const char *names = table_of(dynamic, DT_STRTAB);
  const ElfW(Rela) *relocations = table_of(dynamic, tag);
  for (size_t i = 0; i < dynamic->values[size_tag] / sizeof *relocations; i++) {
    const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
    if (symbol == symbols || symbol->st_shndx != SHN_UNDEF ||
        relocations[i].r_offset % sizeof(void *))
      continue;
    const void *const *slot = (const void *)(dynamic->bias + relocations[i].r_offset);
    if (search->matches(&(ParspanImport){names + symbol->st_name, *slot}, search->data))
      return true;
  }
  return false;
}

static int search_module(struct dl_phdr_info *info, size_t size, void *data) {
  const Search *search = data;
  if (search->module && search->module->name != info->dlpi_name)
    return 0;
  Dynamic dynamic = read_dynamic(info);
  return search_table(search, &dynamic, DT_JMPREL, DT_PLTRELSZ) ||
         search_table(search, &dynamic, DT_RELA, DT_RELASZ);
}

bool parspan_imports_find(const ParspanModule *module, ParspanImportFunc *matches,
                          const void *data) {
  return dl_iterate_phdr(search_module,
                         &(Search){.module = module, .matches = matches, .data = data});
}

static int find_library(struct dl_phdr_info *info, size_t size, void *library) {
  return parspan_library_classify(info->dlpi_name) == *(ParspanLibrary *)library;
}

bool parspan_library_is_loaded(ParspanLibrary library) {
  return dl_iterate_phdr(find_library, &library);
}

static int find_need(struct dl_phdr_info *info, size_t size, void *data) {
  const char **names = data;
  if (info->dlpi_name != names[0])
    return 0;
  Dynamic dynamic = read_dynamic(info);
  const char *texts = table_of(&dynamic, DT_STRTAB);
  for (const ElfW(Dyn) *entry = dynamic.entries; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_NEEDED && strcmp(texts + entry->d_un.d_val, names[1]) == 0)
      return 1;
  return 0;
}

bool parspan_module_needs(const ParspanModule *module, const ParspanModule *library) {
  return dl_iterate_phdr(find_need, (const char *[]){module->name, basename(library->name)});
}

/* The loader lists modules in the order in which it loaded them. */
static int find_first(struct dl_phdr_info *info, size_t size, void *data) {
  const char **names = data;
  return info->dlpi_name == names[0] ? 1 : -(info->dlpi_name == names[1]);
}

bool parspan_module_is_older(const ParspanModule *one, const ParspanModule *other) {
  return dl_iterate_phdr(find_first, (const char *[]){one->name, other->name}) > 0;
}
