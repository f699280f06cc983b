/* The file is copied and not mapped, since writing over a mapped file would kill the reader. */
#include "code/module.h"

#include <dwarf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_SIZE (UINT64_C(1) << 16)
/* Blocks overlap by more than any instruction's length. */
#define OVERLAP 64U
#define LONGEST_FUNCTION (UINT64_C(1) << 22)

/* .eh_frame_hdr as every linker writes it. Its addresses count from its own. */
typedef struct {
  uint8_t version, frames_encoding, count_encoding, table_encoding;
  int32_t frames;
  uint32_t count;
  struct {
    int32_t start, description;
  } table[];
} FrameIndex;

struct ParspanModuleText {
  ParspanText text;
  char *path;
  uint64_t inode;
  uint64_t modified_s;
  GArray *segments;    /* GElf_Phdr */
  GArray *starts;      /* uint64_t: of its functions, rising */
  GHashTable *blocks;  /* GBytes, by offset in the file */
  GHashTable *imports; /* names, by address */
  bool uses_openmp;
};

static int open_file(const ParspanModuleText *module) {
  int fd = open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status;
  if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                 status.st_ino == module->inode && (uint64_t)status.st_mtime == module->modified_s))
    return fd;
  close(fd);
  return -1;
}

static GBytes *find_block(ParspanModuleText *module, uint64_t offset) {
  GBytes *block = g_hash_table_lookup(module->blocks, GSIZE_TO_POINTER(offset));
  if (block)
    return block;
  void *bytes = g_malloc(BLOCK_SIZE + OVERLAP);
  int fd = open_file(module);
  ssize_t size = fd < 0 ? 0 : pread(fd, bytes, BLOCK_SIZE + OVERLAP, (off_t)offset);
  if (fd >= 0)
    close(fd);
  block = g_bytes_new_take(bytes, (size_t)MAX(size, 0));
  g_hash_table_insert(module->blocks, GSIZE_TO_POINTER(offset), block);
  return block;
}

static const uint8_t *read_code(void *data, uint64_t address, size_t *size) {
  ParspanModuleText *module = data;
  for (guint i = 0; i < module->segments->len; i++) {
    const GElf_Phdr *segment = &g_array_index(module->segments, GElf_Phdr, i);
    uint64_t inside = address - segment->p_vaddr;
    uint64_t skipped = (segment->p_offset + inside) % BLOCK_SIZE;
    if (inside >= segment->p_filesz)
      continue;
    const uint8_t *bytes =
        g_bytes_get_data(find_block(module, segment->p_offset + inside - skipped), size);
    if (*size <= skipped)
      return NULL;
    *size = MIN(*size - skipped, segment->p_filesz - inside);
    return bytes + skipped;
  }
  return NULL;
}

static uint64_t find_start(void *data, uint64_t address) {
  const GArray *starts = ((const ParspanModuleText *)data)->starts;
  uint64_t start = 0;
  for (guint low = 0, high = starts->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if (g_array_index(starts, uint64_t, middle) <= address) {
      start = g_array_index(starts, uint64_t, middle);
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return address - start < LONGEST_FUNCTION ? start : 0;
}

static const char *find_import(void *data, uint64_t address) {
  return g_hash_table_lookup(((ParspanModuleText *)data)->imports, GSIZE_TO_POINTER(address));
}

static void read_starts(ParspanModuleText *module, Elf *elf, const GElf_Phdr *segment) {
  const Elf_Data *data =
      elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
  const FrameIndex *index = data && data->d_size >= sizeof *index ? data->d_buf : NULL;
  if (!index || index->frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
      index->count_encoding != DW_EH_PE_udata4 ||
      index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
    return;
  for (size_t i = 0; i < MIN(index->count, (data->d_size - sizeof *index) / sizeof *index->table);
       i++) {
    uint64_t start = segment->p_vaddr + (uint64_t)(int64_t)index->table[i].start;
    g_array_append_val(module->starts, start);
  }
}

static void read_imports(ParspanModuleText *module, Elf *elf, Elf_Scn *section) {
  GElf_Shdr header;
  if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
    return;
  Elf_Scn *symbols = elf_getscn(elf, header.sh_link);
  GElf_Rela relocation;
  for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &relocation); i++) {
    GElf_Sym symbol;
    uint64_t type = GELF_R_TYPE(relocation.r_info);
    bool is_import =
        (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
        gelf_getshdr(symbols, &header) &&
        gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info), &symbol);
    const char *name = is_import ? elf_strptr(elf, header.sh_link, symbol.st_name) : NULL;
    if (!name)
      continue;
    g_hash_table_insert(module->imports, GSIZE_TO_POINTER(relocation.r_offset), g_strdup(name));
    module->uses_openmp |= g_str_has_prefix(name, "GOMP_") || g_str_has_prefix(name, "__kmpc_");
  }
}

static void read_tables(ParspanModuleText *module, int fd) {
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
    if (segment.p_type == PT_LOAD)
      g_array_append_val(module->segments, segment);
    else if (segment.p_type == PT_GNU_EH_FRAME)
      read_starts(module, elf, &segment);
  }
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
    read_imports(module, elf, section);
  elf_end(elf);
  close(fd);
}

ParspanModuleText *parspan_module_text_new(const char *path, uint64_t inode, uint64_t modified_s) {
  ParspanModuleText *module = g_new(ParspanModuleText, 1);
  *module = (ParspanModuleText){
      .text = {.read = read_code,
               .find_start = find_start,
               .find_import = find_import,
               .data = module},
      .path = g_strdup(path),
      .inode = inode,
      .modified_s = modified_s,
      .segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr)),
      .starts = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
      .blocks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
      .imports = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
  int fd = open_file(module);
  if (fd >= 0)
    read_tables(module, fd);
  return module;
}

void parspan_module_text_free(ParspanModuleText *module) {
  g_free(module->path);
  g_array_unref(module->segments);
  g_array_unref(module->starts);
  g_hash_table_unref(module->blocks);
  g_hash_table_unref(module->imports);
  g_free(module);
}

const ParspanText *parspan_module_text(const ParspanModuleText *module) {
  return &module->text;
}

bool parspan_module_text_uses_openmp(const ParspanModuleText *module) {
  return module->uses_openmp;
}

static const char *find_variable(Elf *elf, Elf_Scn *section, uint64_t address) {
  GElf_Shdr header;
  GElf_Sym symbol;
  if (!gelf_getshdr(section, &header) ||
      (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
    return NULL;
  for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
    if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && address - symbol.st_value < symbol.st_size)
      return elf_strptr(elf, header.sh_link, symbol.st_name);
  return NULL;
}

char *parspan_module_text_name_data(const ParspanModuleText *module, uint64_t address) {
  int fd = open_file(module);
  if (fd < 0)
    return NULL;
  Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
  const char *name = NULL;
  for (Elf_Scn *section = NULL; !name && (section = elf_nextscn(elf, section));)
    name = find_variable(elf, section, address);
  char *copy = g_strdup(name);
  elf_end(elf);
  close(fd);
  return copy;
}
