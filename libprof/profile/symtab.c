#include "profile/symtab.h"

#include "profile/extents.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* A function that is more bytes away is likely from another source file. */
#define FURTHEST_NEIGHBOUR 65536U

struct ParspanSymtab {
  Dwfl_Module *module;
  GArray *extents; /* ParspanExtent of names */
};

/* .eh_frame_hdr as every linker writes it. Its addresses count from its own. */
typedef struct {
  uint8_t version, frames_encoding, count_encoding, table_encoding;
  int32_t frames;
  uint32_t count;
  struct {
    int32_t start, description;
  } table[];
} FrameIndex;

ParspanSymtab *parspan_symtab_new(Dwfl_Module *module) {
  return g_memdup2(&(ParspanSymtab){.module = module}, sizeof(ParspanSymtab));
}

void parspan_symtab_free(ParspanSymtab *symtab) {
  g_clear_pointer(&symtab->extents, g_array_unref);
  g_free(symtab);
}

static GArray *read_symbols(Dwfl_Module *module) {
  GArray *extents = parspan_extents_new();
  for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
    GElf_Sym symbol;
    GElf_Addr start;
    const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
    unsigned type = name ? GELF_ST_TYPE(symbol.st_info) : STT_OBJECT;
    if ((type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) && symbol.st_size &&
        symbol.st_shndx != SHN_UNDEF)
      parspan_extents_add(extents, start, start + symbol.st_size, name);
  }
  parspan_extents_sort(extents);
  return extents;
}

/* free, and not __libc_free or cfree. */
static bool is_more_public(const char *name, const char *other) {
  size_t underscores = strspn(name, "_");
  if (underscores != strspn(other, "_"))
    return underscores < strspn(other, "_");
  return strcspn(name, "@") < strcspn(other, "@");
}

static const FrameIndex *find_frame_index(Elf *elf, uint64_t *address) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
    if (segment.p_type != PT_GNU_EH_FRAME || segment.p_filesz < sizeof(FrameIndex))
      continue;
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    if (!file || segment.p_offset > size || segment.p_filesz > size - segment.p_offset ||
        segment.p_offset % sizeof(int32_t))
      return NULL;
    const FrameIndex *index = (const void *)(file + segment.p_offset);
    *address = segment.p_vaddr;
    bool is_usual = index->frames_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
                    index->count_encoding == DW_EH_PE_udata4 &&
                    index->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
    return is_usual && index->count <= (segment.p_filesz - sizeof *index) / sizeof *index->table
               ? index
               : NULL;
  }
  return NULL;
}

static uint64_t find_unwound_start(Dwfl_Module *module, uint64_t address) {
  Dwarf_Addr bias = 0;
  Dwarf_Frame *row = NULL;
  Dwarf_CFI *cfi = dwfl_module_eh_cfi(module, &bias);
  if (dwarf_cfi_addrframe(cfi, address - bias, &row) != 0)
    return 0;
  free(row);
  uint64_t base = 0;
  const FrameIndex *index = find_frame_index(dwfl_module_getelf(module, &bias), &base);
  uint64_t start = 0;
  for (uint32_t low = 0, high = index ? index->count : 0; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    uint64_t candidate = bias + base + (uint64_t)(int64_t)index->table[middle].start;
    if (candidate <= address) {
      start = candidate;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return start;
}

ParspanSymbol parspan_symtab_find(ParspanSymtab *symtab, uint64_t address) {
  if (!symtab->extents)
    symtab->extents = read_symbols(symtab->module);
  const ParspanExtent *extent = parspan_extents_find(symtab->extents, address);
  if (!extent)
    return (ParspanSymbol){.start = find_unwound_start(symtab->module, address)};
  ParspanSymbol symbol = {extent->start, extent->what};
  while (extent > &g_array_index(symtab->extents, ParspanExtent, 0) &&
         (--extent)->start == symbol.start)
    if (!is_more_public(symbol.name, extent->what))
      symbol.name = extent->what;
  return symbol;
}

const char *parspan_symtab_find_nearest(ParspanSymtab *symtab, uint64_t address) {
  const char *name = parspan_symtab_find(symtab, address).name;
  uint64_t least = name ? 0 : FURTHEST_NEIGHBOUR;
  for (guint i = 0; least && i < symtab->extents->len; i++) {
    const ParspanExtent *extent = &g_array_index(symtab->extents, ParspanExtent, i);
    uint64_t distance = address < extent->start ? extent->start - address : address - extent->end;
    name = distance < least ? extent->what : name;
    least = MIN(least, distance);
  }
  return name;
}
