/* The calls that a copy of a loop can make. The callee runs as it is, in the program and in the
 * replays. So it must do nothing but compute, and must not throw, since a copy has no unwinding
 * tables. Another module's function is known by its name, and the module's own by all its code. */
#include "code/variants/body.h"

#include <string.h>

#define MOST_INSTRUCTIONS 8192U

/* By the System V calling convention. */
#define FIRST_POINTER UINT64_C(0x80)
#define FIRST_POINTERS UINT64_C(0xc0) /* rdi and rsi */
#define THIRD_ARGUMENT UINT64_C(0x4)
#define GENERAL_ARGUMENTS UINT64_C(0x3c6)
#define VECTOR_ARGUMENTS (UINT64_C(0xff) << PARSPAN_FIRST_VECTOR)
#define PRESERVED UINT64_C(0xf038)
#define ALL_REGISTERS ((UINT64_C(1) << 62) - 1)

typedef struct {
  uint64_t address;
  ParspanRegisterSet written; /* on the way there */
} Path;

typedef struct {
  const ParspanText *text;
  GArray *paths; /* that are yet to be followed */
  ParspanRegisterSet reads;
  ParspanRegisterSet writes;
} Walk;

static const char *find_import(const ParspanText *text, uint64_t address) {
  ParspanOperation operation;
  return parspan_operation_decode(&operation, text, address)
             ? parspan_operation_find_import(&operation, text)
             : NULL;
}

static bool ends_program(const char *name) {
  return g_strv_contains((const char *[]){"abort", "__stack_chk_fail", "__assert_fail", NULL},
                         name);
}

static bool add_import(Walk *walk, const char *name, ParspanRegisterSet written) {
  bool copies = parspan_import_classify(name) == PARSPAN_IMPORT_COPY;
  ParspanRegisterSet pointers = copies                   ? FIRST_POINTERS | THIRD_ARGUMENT
                                : strstr(name, "sincos") ? FIRST_POINTERS
                                : strstr(name, "frexp") || strstr(name, "modf") ? FIRST_POINTER
                                                                                : 0;
  walk->reads |= (pointers | VECTOR_ARGUMENTS) & ~written;
  walk->writes = ALL_REGISTERS;
  return copies || parspan_import_is_mathematical(name);
}

static void add_path(Walk *walk, uint64_t address, ParspanRegisterSet written) {
  if (address)
    g_array_append_vals(walk->paths, &(Path){address, written}, 1);
}

/* Returns false if the instruction is unsafe, or if it is not known where it leads. */
static bool step(Walk *walk, Path path) {
  ParspanInstruction own;
  size_t size = 0;
  const uint8_t *code = walk->text->read(walk->text->data, path.address, &size);
  if (!code || !parspan_instruction_decode(&own, code, size, path.address) || own.effect)
    return false;
  bool goes = own.op == PARSPAN_OP_CALL || own.op == PARSPAN_OP_BRANCH;
  const char *name = goes ? find_import(walk->text, path.address) : NULL;
  if (own.decoded.meta.category == ZYDIS_CATEGORY_RET ||
      own.decoded.mnemonic == ZYDIS_MNEMONIC_UD2 || (name && !own.ways[1] && ends_program(name)))
    return true;
  walk->reads |= (own.reads | own.locates) & ~path.written;
  walk->writes |= own.writes;
  add_path(walk, own.ways[0],
           own.op == PARSPAN_OP_CALL ? ALL_REGISTERS : path.written | own.writes);
  if (name)
    return add_import(walk, name, path.written);
  add_path(walk, own.callee | own.ways[1], path.written);
  return !goes || own.callee || own.ways[1];
}

static bool follow(Walk *walk, uint64_t start) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  g_autoptr(GArray) paths = walk->paths = g_array_new(FALSE, FALSE, sizeof(Path));
  add_path(walk, start, 0);
  while (paths->len) {
    Path path = g_array_index(paths, Path, paths->len - 1);
    g_array_set_size(paths, paths->len - 1);
    if (g_hash_table_add(seen, GSIZE_TO_POINTER(path.address)) &&
        (g_hash_table_size(seen) > MOST_INSTRUCTIONS || !step(walk, path)))
      return false;
  }
  return start;
}

/* gcc keeps values across a call in the registers that it knows the callee to leave alone. Any
 * general argument may be an address. */
void parspan_instruction_follow_call(ParspanInstruction *call, const ParspanText *text) {
  Walk walk = {.text = text};
  call->import = find_import(text, call->address);
  if (!(call->import ? add_import(&walk, call->import, 0) : follow(&walk, call->callee)))
    return;
  call->hazard = NULL;
  call->memory = -1;
  call->loads = false;
  call->reads = walk.reads & VECTOR_ARGUMENTS;
  call->locates = walk.reads & GENERAL_ARGUMENTS;
  call->writes = (walk.writes | PARSPAN_FLAG_SET) & ~PRESERVED;
}
