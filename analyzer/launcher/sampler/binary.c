#include "launcher/sampler/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* The linker's rule for an x86-64 PLT, whose entries push a word just before this byte of 16. */
#define PLT_OPERATIONS 9
#define PLT_PUSHED_AT 11

static const ParspanRule unknown = {.base = PARSPAN_BASE_UNKNOWN};
static const unsigned dwarf_numbers[] = {PARSPAN_REGISTERS_IN_DWARF};

ParspanBinary *parspan_binary_new(const char *path, uint64_t inode, uint64_t modified_s) {
  ParspanBinary *binary = g_new0(ParspanBinary, 1);
  binary->module = (ParspanRecordedModule){.path = g_strdup(path), .modified_s = modified_s};
  binary->role = parspan_module_role(path);
  binary->is_recorder = path && g_str_has_prefix(basename(path), "libparspan");
  binary->only_computes =
      path && binary->role == PARSPAN_ROLE_LANGUAGE && g_str_has_prefix(basename(path), "libm");
  binary->inode = inode;
  binary->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
  binary->frames = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  return binary;
}

void parspan_binary_free(ParspanBinary *binary) {
  parspan_recorded_module_clear(&binary->module);
  if (binary->cfi)
    dwarf_cfi_end(g_steal_pointer(&binary->cfi));
  elf_end(binary->elf);
  g_clear_pointer(&binary->code, parspan_team_code_free);
  g_clear_pointer(&binary->text, parspan_module_text_free);
  g_free(binary->image);
  g_array_unref(binary->segments);
  g_hash_table_unref(binary->frames);
  g_free(binary);
}

static void read_elf(ParspanBinary *binary) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++)
    if (segment.p_type == PT_LOAD)
      g_array_append_val(binary->segments, segment);
  const void *id = NULL;
  ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &id);
  binary->module.build_id = g_bytes_new(id, (gsize)MAX(size, 0));
  binary->cfi = dwarf_getcfi_elf(binary->elf);
}

/* Every process has the same one as this. Its section headers come last. */
static void read_vdso(ParspanBinary *binary) {
  const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
  if (!header)
    return;
  size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
  binary->image = g_memdup2(header, size);
  binary->elf = elf_memory(binary->image, size);
  read_elf(binary);
}

/* Read and not mapped: writing over a mapped file would kill the launcher. */
static void read_file(ParspanBinary *binary) {
  int fd = open(binary->module.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return;
  struct stat status;
  if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == binary->inode &&
      (uint64_t)status.st_mtime == binary->module.modified_s) {
    binary->elf = elf_begin(fd, ELF_C_READ, NULL);
    read_elf(binary);
    elf_cntl(binary->elf, ELF_C_FDDONE);
  }
  close(fd);
}

static void read_binary(ParspanBinary *binary) {
  elf_version(EV_CURRENT);
  if (g_strcmp0(binary->module.path, PARSPAN_VDSO) == 0)
    read_vdso(binary);
  else if (binary->module.path)
    read_file(binary);
  if (!binary->module.build_id) { /* no file will pass for this one */
    binary->module.build_id = g_bytes_new(NULL, 0);
    binary->module.modified_s = 0;
  }
}

bool parspan_binary_has_address(const ParspanBinary *binary, uint64_t address) {
  for (guint i = 0; i < binary->segments->len; i++) {
    const GElf_Phdr *segment = &g_array_index(binary->segments, GElf_Phdr, i);
    if (address - segment->p_vaddr < segment->p_memsz)
      return true;
  }
  return false;
}

uint64_t parspan_binary_address(const ParspanBinary *binary, uint64_t file_offset) {
  for (guint i = 0; i < binary->segments->len; i++) {
    const GElf_Phdr *segment = &g_array_index(binary->segments, GElf_Phdr, i);
    if (file_offset - segment->p_offset < segment->p_filesz)
      return file_offset - segment->p_offset + segment->p_vaddr;
  }
  return file_offset;
}

static ParspanRule from_register(Dwarf_Word number, Dwarf_Word offset) {
  for (size_t i = PARSPAN_REGISTER_SP; i < PARSPAN_N_SAVED_REGISTERS; i++)
    if (dwarf_numbers[i] == number)
      return (ParspanRule){.base = (uint8_t)i, .is_loaded = false, .offset = (int32_t)offset};
  return unknown;
}

/* Compilers use only these few operations, even for a realigned stack or a signal's frame. */
static ParspanRule apply(ParspanRule rule, const Dwarf_Op *operation) {
  if (operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31)
    return from_register(operation->atom - DW_OP_breg0, operation->number);
  if (rule.is_loaded)
    return unknown;
  switch (operation->atom) {
  case DW_OP_call_frame_cfa:
    return (ParspanRule){.base = PARSPAN_BASE_FRAME};
  case DW_OP_bregx:
    return from_register(operation->number, operation->number2);
  case DW_OP_plus_uconst:
    return (ParspanRule){.base = rule.base,
                         .is_loaded = false,
                         .offset = (int32_t)((Dwarf_Word)rule.offset + operation->number)};
  case DW_OP_deref:
    return (ParspanRule){.base = rule.base, .is_loaded = true, .offset = rule.offset};
  default:
    return unknown;
  }
}

static ParspanRule reduce(const Dwarf_Op *operations, size_t count) {
  ParspanRule rule = unknown;
  for (size_t i = 0; i < count && (i == 0 || rule.base != PARSPAN_BASE_UNKNOWN); i++)
    rule = apply(rule, &operations[i]);
  return rule;
}

static ParspanRule frame_rule(Dwarf_Frame *row, uint64_t address) {
  Dwarf_Op *operations;
  size_t count = 0;
  if (dwarf_frame_cfa(row, &operations, &count) != 0)
    return unknown;
  if (count != PLT_OPERATIONS || operations[2].atom != DW_OP_lit15)
    return reduce(operations, count);
  ParspanRule rule = reduce(operations, 1);
  rule.offset += address % 16 >= PLT_PUSHED_AT ? (int32_t)sizeof address : 0;
  return rule;
}

static ParspanRule register_rule(Dwarf_Frame *row, unsigned number, bool *is_undefined) {
  Dwarf_Op room[3];
  Dwarf_Op *operations;
  size_t count = 0;
  if (dwarf_frame_register(row, (int)number, room, &operations, &count) != 0)
    return unknown;
  *is_undefined = count == 0 && operations;
  if (count == 0)
    return *is_undefined ? unknown : from_register(number, 0);
  if (operations[0].atom == DW_OP_regx)
    return from_register(operations[0].number, 0);
  if (operations[count - 1].atom == DW_OP_stack_value)
    return reduce(operations, count - 1);
  return apply(reduce(operations, count), &(Dwarf_Op){.atom = DW_OP_deref});
}

static void find_rules(ParspanFrame *frame) {
  for (size_t i = 0; i < PARSPAN_N_SAVED_REGISTERS; i++)
    frame->rules[i] = unknown;
  Dwarf_Frame *row;
  if (dwarf_cfi_addrframe(frame->binary->cfi, frame->offset, &row) != 0)
    return;
  int return_column = dwarf_frame_info(row, NULL, NULL, &frame->is_signal);
  frame->rules[PARSPAN_REGISTER_IP] =
      register_rule(row, (unsigned)return_column, &frame->is_outermost);
  frame->rules[PARSPAN_REGISTER_SP] = frame_rule(row, frame->offset);
  for (size_t i = PARSPAN_REGISTER_FP; i < PARSPAN_N_SAVED_REGISTERS; i++)
    frame->rules[i] = register_rule(row, dwarf_numbers[i], &(bool){false});
  free(row);
}

ParspanTeamCode *parspan_binary_code(ParspanBinary *binary) {
  return binary->role <= PARSPAN_ROLE_SYSTEM ? parspan_binary_any_code(binary) : NULL;
}

ParspanTeamCode *parspan_binary_any_code(ParspanBinary *binary) {
  if (!binary->text && binary->elf) {
    binary->text =
        parspan_module_text_new(binary->module.path, binary->inode, binary->module.modified_s);
    binary->code = parspan_team_code_new(parspan_module_text(binary->text));
  }
  return binary->code;
}

ParspanFrame *parspan_binary_frame(ParspanBinary *binary, uint64_t file_offset) {
  if (!binary->module.build_id)
    read_binary(binary);
  void *key = GSIZE_TO_POINTER(binary->elf ? file_offset : 0);
  ParspanFrame *frame = g_hash_table_lookup(binary->frames, key);
  if (!frame) {
    frame = g_new0(ParspanFrame, 1);
    frame->binary = binary;
    frame->offset = parspan_binary_address(binary, GPOINTER_TO_SIZE(key));
    find_rules(frame);
    g_hash_table_insert(binary->frames, key, frame);
  }
  return frame;
}

/* The recorder's wrappers of the C library call it through pointers too. */
bool parspan_frame_calls_body(ParspanFrame *frame) {
  if (!frame->calls_body) {
    ParspanBinary *binary = frame->binary;
    ParspanTeamCode *code = binary->is_recorder && !strstr(basename(binary->module.path), "-ompt")
                                ? NULL
                                : parspan_binary_any_code(binary);
    frame->calls_body = code && parspan_team_code_calls_back(code, frame->offset) ? 1 : -1;
  }
  return frame->calls_body > 0;
}
