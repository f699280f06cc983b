#include "abi.h"

#include "format/names.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define VERSION_INDEX_MASK 0x7fff

typedef struct {
  const uint8_t *start;
  size_t size;
} Bytes;

/* The sections that say what a file imports and exports. */
typedef struct {
  Bytes file, symbols, strings, versions, needs, definitions;
} Dynamic;

static const void *at(Bytes bytes, size_t offset, size_t size) {
  return offset <= bytes.size && size <= bytes.size - offset ? bytes.start + offset : NULL;
}

static const char *string_at(const Dynamic *elf, size_t offset) {
  const char *text = at(elf->strings, offset, 1);
  return text && memchr(text, '\0', elf->strings.size - offset) ? text : "";
}

static const ElfW(Shdr) * section_header(Bytes file, size_t index) {
  const ElfW(Ehdr) *header = at(file, 0, sizeof *header);
  if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || index >= header->e_shnum)
    return NULL;
  return at(file, header->e_shoff + index * sizeof(ElfW(Shdr)), sizeof(ElfW(Shdr)));
}

static Bytes section_bytes(Bytes file, const ElfW(Shdr) * section) {
  const uint8_t *start = section ? at(file, section->sh_offset, section->sh_size) : NULL;
  return (Bytes){start, start ? section->sh_size : 0};
}

static Bytes map_file(const char *path) {
  struct stat status;
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return (Bytes){0};
  size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
  const void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  return memory == MAP_FAILED ? (Bytes){0} : (Bytes){memory, size};
}

static Dynamic dynamic_open(const char *path) {
  Dynamic elf = {.file = map_file(path)};
  const ElfW(Shdr) * section;
  for (size_t i = 0; (section = section_header(elf.file, i)); i++) {
    Bytes bytes = section_bytes(elf.file, section);
    if (section->sh_type == SHT_DYNSYM) {
      elf.symbols = bytes;
      elf.strings = section_bytes(elf.file, section_header(elf.file, section->sh_link));
    } else if (section->sh_type == SHT_GNU_versym) {
      elf.versions = bytes;
    } else if (section->sh_type == SHT_GNU_verneed) {
      elf.needs = bytes;
    } else if (section->sh_type == SHT_GNU_verdef) {
      elf.definitions = bytes;
    }
  }
  return elf;
}

static const ElfW(Sym) * symbol_at(const Dynamic *elf, size_t index) {
  return at(elf->symbols, index * sizeof(ElfW(Sym)), sizeof(ElfW(Sym)));
}

static unsigned version_index(const Dynamic *elf, size_t symbol) {
  const ElfW(Versym) *version = at(elf->versions, symbol * sizeof *version, sizeof *version);
  return version ? *version & VERSION_INDEX_MASK : 0;
}

/* The version's name if it is one that the file needs from libgomp, or else NULL. */
static const char *gnu_version_needed(const Dynamic *elf, unsigned index) {
  const ElfW(Verneed) * need;
  for (size_t offset = 0; (need = at(elf->needs, offset, sizeof *need)); offset += need->vn_next) {
    const ElfW(Vernaux) * aux;
    for (size_t i = 0, inner = offset + need->vn_aux;
         i < need->vn_cnt && (aux = at(elf->needs, inner, sizeof *aux));
         i++, inner += aux->vna_next)
      if (aux->vna_other == index)
        return parspan_library_classify(string_at(elf, need->vn_file)) == PARSPAN_LIBRARY_GNU_OPENMP
                   ? string_at(elf, aux->vna_name)
                   : NULL;
    if (!need->vn_next)
      break;
  }
  return NULL;
}

static const char *version_defined(const Dynamic *elf, unsigned index) {
  const ElfW(Verdef) * version;
  for (size_t offset = 0; (version = at(elf->definitions, offset, sizeof *version));
       offset += version->vd_next) {
    const ElfW(Verdaux) *aux = at(elf->definitions, offset + version->vd_aux, sizeof *aux);
    if (version->vd_ndx == index && aux)
      return string_at(elf, aux->vda_name);
    if (!version->vd_next)
      break;
  }
  return "";
}

static bool defines(const Dynamic *elf, const char *name, const char *version) {
  const ElfW(Sym) * symbol;
  for (size_t i = 0; (symbol = symbol_at(elf, i)); i++)
    if (symbol->st_shndx != SHN_UNDEF && strcmp(string_at(elf, symbol->st_name), name) == 0 &&
        (!version || strcmp(version_defined(elf, version_index(elf, i)), version) == 0))
      return true;
  return false;
}

bool parspan_abi_exports(const char *library, const char *name) {
  Dynamic elf = dynamic_open(library);
  bool found = defines(&elf, name, NULL);
  munmap((void *)elf.file.start, elf.file.size);
  return found;
}

size_t parspan_abi_find_missing(const char *object, const char *runtime, char *names, size_t size) {
  Dynamic user = dynamic_open(object);
  Dynamic provider = dynamic_open(runtime);
  size_t missing = 0;
  size_t length = 0;
  const ElfW(Sym) * symbol;
  for (size_t i = 0; (symbol = symbol_at(&user, i)); i++) {
    const char *name = string_at(&user, symbol->st_name);
    const char *version =
        symbol->st_shndx == SHN_UNDEF ? gnu_version_needed(&user, version_index(&user, i)) : NULL;
    if (!version || defines(&provider, name, version))
      continue;
    if (length + strlen(name) + sizeof ", " <= size)
      length += (size_t)snprintf(names + length, size - length, "%s%s", length ? ", " : "", name);
    missing++;
  }
  munmap((void *)user.file.start, user.file.size);
  munmap((void *)provider.file.start, provider.file.size);
  return missing;
}
