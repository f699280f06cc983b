/* An instruction that is not kept writes nothing that a branch or an address needs, so it can be
 * dropped, or replaced by any that writes the same registers. */
#include "code/variants/rewrite.h"

#include <string.h>

#define N_VEX_REGISTERS 16

typedef struct {
  ParspanAssembler *assembler;
  const ParspanBody *body;
  const ParspanInstruction *own;
  ZydisEncoderRequest request; /* for the instruction as it is */
} Edit;

static bool is_slow(const ParspanInstruction *instruction) {
  return instruction->op == PARSPAN_OP_DIVISION || instruction->op == PARSPAN_OP_ROOT;
}

static bool is_moving(const ParspanInstruction *instruction) {
  return instruction->memory >= 0 && instruction->stride != PARSPAN_STRIDE_FIXED;
}

/* The widest that the loop uses. */
static ZydisRegisterClass vector_class(const ParspanBody *body) {
  uint16_t bits = 0;
  for (uint32_t i = 0; i < body->count; i++)
    bits = MAX(bits, body->at[i].decoded.avx.vector_length);
  return bits > 256 ? ZYDIS_REGCLASS_ZMM : bits > 128 ? ZYDIS_REGCLASS_YMM : ZYDIS_REGCLASS_XMM;
}

static bool has_avx(const ParspanBody *body) {
  for (uint32_t i = 0; i < body->count; i++)
    if (body->at[i].decoded.avx.vector_length)
      return true;
  return false;
}

/* The number of a vector register that the loop leaves alone, or -1. */
static int find_spare(const ParspanBody *body) {
  uint16_t spare = (uint16_t) ~(body->used >> PARSPAN_FIRST_VECTOR);
  return spare ? __builtin_ctz(spare) : -1;
}

/* Zydis wants AVX-512's mask among the operands, even where there is none. */
static bool emit_vector(ParspanAssembler *assembler, ZydisEncoderRequest request, uint64_t global) {
  if (parspan_emit_request(assembler, request, global))
    return true;
  if (request.operand_count == ZYDIS_ENCODER_MAX_OPERANDS)
    return false;
  memmove(&request.operands[2], &request.operands[1],
          (request.operand_count++ - 1U) * sizeof *request.operands);
  request.operands[1] = parspan_operand_register(ZYDIS_REGISTER_K0);
  return parspan_emit_request(assembler, request, global);
}

static ZydisEncoderRequest request_for(ZydisMnemonic mnemonic, ZydisEncoderOperand to,
                                       ZydisEncoderOperand from) {
  return (ZydisEncoderRequest){.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
                               .mnemonic = mnemonic,
                               .operand_count = 2,
                               .operands = {to, from}};
}

static ZydisEncoderOperand vector_operand(ZydisRegister like, uint16_t bytes) {
  ZydisRegisterClass class = bytes > 32   ? ZYDIS_REGCLASS_ZMM
                             : bytes > 16 ? ZYDIS_REGCLASS_YMM
                                          : ZYDIS_REGCLASS_XMM;
  return parspan_operand_register(ZydisRegisterEncode(class, (uint8_t)ZydisRegisterGetId(like)));
}

static ZydisMnemonic vector_load(uint16_t bytes, bool is_avx) {
  if (bytes == 4)
    return is_avx ? ZYDIS_MNEMONIC_VMOVSS : ZYDIS_MNEMONIC_MOVSS;
  if (bytes == 8)
    return is_avx ? ZYDIS_MNEMONIC_VMOVSD : ZYDIS_MNEMONIC_MOVSD;
  return is_avx ? ZYDIS_MNEMONIC_VMOVUPS : ZYDIS_MNEMONIC_MOVUPS;
}

/* Keeps only the load of an instruction that also computes. */
static bool emit_bare_load(const Edit *edit) {
  const ParspanInstruction *own = edit->own;
  ZydisEncoderOperand from = edit->request.operands[own->memory];
  ZydisEncoderRequest request = request_for(ZYDIS_MNEMONIC_MOV, from, from);
  uint16_t bytes = from.mem.size;
  if (own->writes & PARSPAN_VECTOR_SET) {
    request.mnemonic = vector_load(bytes, own->decoded.avx.vector_length);
    request.operands[0] = vector_operand(own->operands[0].reg.value, bytes);
  } else if (own->writes & PARSPAN_GENERAL_SET) {
    request.mnemonic = bytes < 4 ? ZYDIS_MNEMONIC_MOVZX : ZYDIS_MNEMONIC_MOV;
    request.operands[0] = parspan_operand_register(
        ZydisRegisterEncode(bytes == 8 ? ZYDIS_REGCLASS_GPR64 : ZYDIS_REGCLASS_GPR32,
                            (uint8_t)__builtin_ctzll(own->writes)));
  }
  request.prefixes = edit->request.prefixes & ZYDIS_ATTRIB_HAS_SEGMENT_FS;
  return emit_vector(edit->assembler, request, parspan_instruction_find_global(own));
}

static bool keep_access(const Edit *edit) {
  const ParspanInstruction *own = edit->own;
  return own->memory < 0 ||
         (own->op != PARSPAN_OP_MOVE && !own->stores && !own->is_masked && emit_bare_load(edit));
}

/* Loads and stores have different cells, or they would make a chain that the loop does not have. */
static uint32_t cell_of(const ParspanBody *body, const ParspanInstruction *own, bool is_store) {
  uint32_t count = 0;
  for (const ParspanInstruction *other = body->at; other < own; other++)
    count += (is_store ? other->stores : other->loads) && (is_store || is_moving(other));
  uint32_t first = is_store ? PARSPAN_LOAD_LINES : 0;
  uint32_t lines = is_store ? PARSPAN_PAGE_LINES - PARSPAN_LOAD_LINES : PARSPAN_LOAD_LINES;
  return (count / lines * PARSPAN_PAGE_LINES + first + count % lines) % PARSPAN_N_CELLS;
}

static ZydisEncoderOperand cell_operand(const Edit *edit, bool is_store) {
  return parspan_operand_image((size_t)cell_of(edit->body, edit->own, is_store) * PARSPAN_LINE_SIZE,
                               edit->request.operands[edit->own->memory].mem.size);
}

/* A comparison and a move stand for an update in place. */
static bool pin_update(const Edit *edit) {
  ZydisEncoderOperand value =
      edit->request.operand_count > 1 ? edit->request.operands[1] : parspan_operand_number(1);
  return parspan_emit_request(edit->assembler,
                              request_for(ZYDIS_MNEMONIC_CMP, cell_operand(edit, false), value),
                              0) &&
         parspan_emit_request(edit->assembler,
                              request_for(ZYDIS_MNEMONIC_MOV, cell_operand(edit, true), value), 0);
}

/* A streaming store would still go to memory. */
static ZydisMnemonic without_hint(const ParspanInstruction *own) {
  if (!strstr(ZydisMnemonicGetString(own->decoded.mnemonic), "movnt"))
    return own->decoded.mnemonic;
  return own->reads & PARSPAN_GENERAL_SET
             ? ZYDIS_MNEMONIC_MOV
             : vector_load(own->operands[own->memory].size / 8, own->decoded.avx.vector_length);
}

static const ZydisDecodedOperand *gathered_operand(const ParspanInstruction *own) {
  return &own->operands[own->stores ? own->decoded.operand_count_visible - 1 : 0];
}

/* A plain load or store stands for a gather or a scatter. */
static bool pin_gather(const Edit *edit) {
  const ParspanInstruction *own = edit->own;
  uint16_t bytes = MAX(gathered_operand(own)->size / 8, 16);
  ZydisEncoderOperand both[] = {vector_operand(gathered_operand(own)->reg.value, bytes),
                                cell_operand(edit, own->stores)};
  both[1].mem.size = bytes;
  return emit_vector(edit->assembler,
                     request_for(ZYDIS_MNEMONIC_VMOVUPS, both[own->stores], both[!own->stores]), 0);
}

static bool pin(const Edit *edit) {
  const ParspanInstruction *own = edit->own;
  if (parspan_instruction_gathers(own) && (own->loads || own->stores))
    return pin_gather(edit);
  if (own->loads == own->stores)
    return !own->loads || pin_update(edit);
  ZydisEncoderRequest request = edit->request;
  request.mnemonic = without_hint(own);
  request.prefixes &= ~ZYDIS_ATTRIB_HAS_SEGMENT;
  request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
  request.operands[own->memory] = cell_operand(edit, own->stores);
  return emit_vector(edit->assembler, request, 0);
}

/* Deleting a load would chain its register's iterations together, so it becomes a move. */
static bool load_from_vector(const Edit *edit, ZydisRegister spare) {
  const ParspanInstruction *own = edit->own;
  ZydisEncoderRequest request = edit->request;
  uint16_t bytes = own->operands[0].size / 8;
  if (own->op == PARSPAN_OP_MOVE && !(own->reads & PARSPAN_VECTOR_SET))
    return emit_vector(edit->assembler,
                       request_for(vector_load(16, own->decoded.avx.vector_length),
                                   vector_operand(own->operands[0].reg.value, bytes),
                                   vector_operand(spare, bytes)),
                       0);
  request.evex.broadcast = ZYDIS_BROADCAST_MODE_INVALID;
  for (bytes = 16; bytes <= PARSPAN_LINE_SIZE; bytes *= 2) {
    request.operands[own->memory] = vector_operand(spare, bytes);
    if (parspan_emit_request(edit->assembler, request, 0))
      return true;
  }
  return false;
}

/* The stack pointer is a number that never changes. */
static bool load_from_general(const Edit *edit) {
  ZydisEncoderRequest request = edit->request;
  uint16_t bytes = request.operands[edit->own->memory].mem.size;
  request.operands[edit->own->memory] = parspan_operand_register(bytes == 1   ? ZYDIS_REGISTER_SPL
                                                                 : bytes == 2 ? ZYDIS_REGISTER_SP
                                                                 : bytes == 4 ? ZYDIS_REGISTER_ESP
                                                                              : ZYDIS_REGISTER_RSP);
  return parspan_emit_request(edit->assembler, request, 0);
}

/* An integer division needs real operands, or it may trap. */
static bool divides_integers(const ParspanBody *body) {
  for (uint32_t i = 0; i < body->count; i++)
    if (is_slow(&body->at[i]) && !body->at[i].is_real)
      return true;
  return false;
}

/* Where no register can stand in, the access stays in the first-level cache. */
static bool drop_access(const Edit *edit) {
  const ParspanInstruction *own = edit->own;
  int spare = find_spare(edit->body);
  if (!own->loads || (own->stores && !(own->writes & PARSPAN_GENERAL_SET)))
    return true;
  if (divides_integers(edit->body) || parspan_instruction_gathers(own))
    return pin(edit);
  if (!((own->reads | own->writes) & PARSPAN_VECTOR_SET))
    return load_from_general(edit) || pin(edit);
  return (spare >= 0 && load_from_vector(edit, ZYDIS_REGISTER_XMM0 + spare)) || pin(edit);
}

static ZydisMnemonic find_product(ZydisMnemonic slow) {
  static const ZydisMnemonic pairs[][2] = {
#define PAIR(from, to) {ZYDIS_MNEMONIC_##from, ZYDIS_MNEMONIC_##to}
#define BOTH(from, to) PAIR(from, to), PAIR(V##from, V##to)
      PAIR(DIV, MUL),       PAIR(IDIV, IMUL),     BOTH(DIVSS, MULSS),   BOTH(DIVSD, MULSD),
      BOTH(DIVPS, MULPS),   BOTH(DIVPD, MULPD),   BOTH(SQRTSS, MULSS),  BOTH(SQRTSD, MULSD),
      BOTH(SQRTPS, MOVUPS), BOTH(SQRTPD, MOVUPD), PAIR(VDIVSH, VMULSH), PAIR(VDIVPH, VMULPH)};
  for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
    if (pairs[i][0] == slow)
      return pairs[i][1];
  return ZYDIS_MNEMONIC_INVALID;
}

static bool multiply(const Edit *edit) {
  ZydisEncoderRequest request = edit->request;
  request.mnemonic = find_product(request.mnemonic);
  return parspan_emit_request(edit->assembler, request, parspan_instruction_find_global(edit->own));
}

/* Leaves the indices where the tracer finds them, and returns their part of its word. Its name has
 * their width, and then that of its elements. */
static uint32_t note_indices(const Edit *edit) {
  const ParspanInstruction *own = edit->own;
  const ZydisDecodedOperand *place = &own->operands[own->memory];
  bool is_wide = strstr(ZydisMnemonicGetString(own->decoded.mnemonic), "erq");
  uint16_t bits = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, place->mem.index);
  uint32_t lanes =
      MIN(bits / (is_wide ? 64U : 32U), gathered_operand(own)->size / MAX(place->size, 1U));
  edit->assembler->has_failed |=
      !emit_vector(edit->assembler,
                   request_for(ZYDIS_MNEMONIC_VMOVUPS,
                               parspan_operand_image(offsetof(ParspanImageData, indices), bits / 8),
                               parspan_operand_register(place->mem.index)),
                   0);
  return (is_wide ? PARSPAN_NOTE_WIDE : 0) |
         (uint32_t)place->mem.scale << PARSPAN_NOTE_SCALE_SHIFT | lanes << PARSPAN_NOTE_LANES_SHIFT;
}

static void note_access(const Edit *edit) {
  ParspanAssembler *assembler = edit->assembler;
  const ParspanInstruction *own = edit->own;
  ZydisEncoderOperand rdi = parspan_operand_register(ZYDIS_REGISTER_RDI);
  ZydisEncoderOperand place = edit->request.operands[own->memory];
  bool has_cell = own->loads && is_moving(own);
  uint32_t word =
      own->operands[own->memory].size / 8U | (own->stores ? PARSPAN_NOTE_STORE : 0) |
      (is_moving(own) ? 0 : PARSPAN_NOTE_FIXED) |
      (own->operands[own->memory].mem.segment == ZYDIS_REGISTER_FS ? PARSPAN_NOTE_THREAD : 0) |
      (has_cell ? cell_of(edit->body, own, false) : PARSPAN_N_CELLS) << PARSPAN_NOTE_CELL_SHIFT;
  if (parspan_instruction_gathers(own)) {
    word |= note_indices(edit);
    place.mem.index = ZYDIS_REGISTER_NONE;
    place.mem.scale = 0;
  }
  place.mem.size = own->decoded.address_width / 8;
  place.mem.displacement += place.mem.base == ZYDIS_REGISTER_RSP ? PARSPAN_RED_ZONE + 8 : 0;
  parspan_emit_stack_move(assembler, -PARSPAN_RED_ZONE);
  PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_PUSH, rdi);
  assembler->has_failed |= !parspan_emit_request(
      assembler, request_for(ZYDIS_MNEMONIC_LEA, rdi, place), parspan_instruction_find_global(own));
  PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_PUSH, parspan_operand_number(word));
  PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_CALL, PARSPAN_IN_IMAGE(note));
  parspan_emit_stack_move(assembler, 8);
  PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_POP, rdi);
  parspan_emit_stack_move(assembler, PARSPAN_RED_ZONE);
}

/* A variant that still had the instruction would be timed under a false name. */
static bool insist(const Edit *edit, bool is_done) {
  edit->assembler->has_failed |= !is_done;
  return true;
}

/* Returns false if the instruction stays as it is. */
static bool replace(const Edit *edit, ParspanVariant variant) {
  const ParspanInstruction *own = edit->own;
  switch (variant) {
  case PARSPAN_VARIANT_MEMORY:
    return keep_access(edit);
  case PARSPAN_VARIANT_ARITHMETIC:
    return is_moving(own) && insist(edit, drop_access(edit));
  case PARSPAN_VARIANT_CACHED:
    return is_moving(own) && insist(edit, pin(edit));
  case PARSPAN_VARIANT_NO_DIVISION:
    return is_slow(own) && insist(edit, multiply(edit));
  case PARSPAN_VARIANT_NO_REDUCTION:
    return own->is_carrying && insist(edit, pin(edit));
  case PARSPAN_VARIANT_NO_CALLS:
    return own->op == PARSPAN_OP_CALL;
  case PARSPAN_VARIANT_RECIPROCAL:
    return parspan_body_has_reciprocal(edit->body, own) && insist(edit, multiply(edit));
  default:
    return variant == PARSPAN_VARIANT_CONTROL;
  }
}

void parspan_rewrite(ParspanAssembler *assembler, const ParspanBody *body, ParspanVariant variant,
                     const ParspanInstruction *instruction) {
  Edit edit = {.assembler = assembler, .body = body, .own = instruction};
  ZydisEncoderDecodedInstructionToEncoderRequest(&instruction->decoded, instruction->operands,
                                                 instruction->decoded.operand_count_visible,
                                                 &edit.request);
  if (variant == PARSPAN_ROUTINE_TRACE && (instruction->loads || instruction->stores))
    note_access(&edit);
  if (instruction->is_kept || !replace(&edit, variant))
    parspan_emit_copy(assembler, instruction);
}

static void fill_vector(ParspanAssembler *assembler, const ParspanBody *body, int number) {
  ZydisRegisterClass class = vector_class(body);
  uint16_t bytes = ZydisRegisterClassGetWidth(ZYDIS_MACHINE_MODE_LONG_64, class) / 8;
  assembler->has_failed |= !emit_vector(
      assembler,
      request_for(vector_load(bytes, has_avx(body)),
                  parspan_operand_register(ZydisRegisterEncode(class, (uint8_t)number)),
                  parspan_operand_image(offsetof(ParspanImageData, filler), bytes)),
      0);
}

void parspan_rewrite_prologue(ParspanAssembler *assembler, const ParspanBody *body,
                              ParspanVariant variant) {
  if (variant == PARSPAN_VARIANT_ARITHMETIC && body->used & PARSPAN_VECTOR_SET &&
      find_spare(body) >= 0)
    fill_vector(assembler, body, find_spare(body));
}

/* Processors do this when they rename registers, so it takes no unit's time. */
static void clear_vector(ParspanAssembler *assembler, const ParspanBody *body, int number) {
  ZydisEncoderOperand own = parspan_operand_register(ZYDIS_REGISTER_XMM0 + number);
  ZydisEncoderRequest request = request_for(ZYDIS_MNEMONIC_XORPS, own, own);
  if (has_avx(body)) {
    request.mnemonic = number < N_VEX_REGISTERS ? ZYDIS_MNEMONIC_VXORPS : ZYDIS_MNEMONIC_VPXORD;
    request.operands[request.operand_count++] = own;
  }
  assembler->has_failed |= !emit_vector(assembler, request, 0);
}

/* Each reduction starts afresh, so that iterations can overlap. */
void parspan_rewrite_head(ParspanAssembler *assembler, const ParspanBody *body,
                          ParspanVariant variant) {
  ParspanRegisterSet set = variant == PARSPAN_VARIANT_NO_REDUCTION ? body->reductions : 0;
  for (; set; set &= set - 1) {
    int number = __builtin_ctzll(set);
    if (number >= PARSPAN_FIRST_VECTOR)
      clear_vector(assembler, body, number - PARSPAN_FIRST_VECTOR);
    else
      PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_MOV,
                   parspan_operand_register(ZYDIS_REGISTER_EAX + number),
                   parspan_operand_number(1));
  }
}

static bool has_reciprocals(const ParspanBody *body) {
  for (uint32_t i = 0; i < body->count; i++)
    if (parspan_body_has_reciprocal(body, &body->at[i]))
      return true;
  return false;
}

bool parspan_variant_applies(const ParspanBody *body, ParspanVariant variant) {
  const ParspanLoopView *view = &body->view;
  switch (variant) {
  case PARSPAN_VARIANT_NO_DIVISION:
    return view->divisions + view->roots > view->kept_divisions;
  case PARSPAN_VARIANT_NO_REDUCTION:
    return view->reductions;
  case PARSPAN_VARIANT_NO_SUBNORMALS:
    return view->arithmetic;
  case PARSPAN_VARIANT_NO_CALLS:
    return view->calls > view->kept_calls;
  case PARSPAN_VARIANT_RECIPROCAL:
    return has_reciprocals(body);
  case PARSPAN_VARIANT_DECIDED:
    return body->row_size;
  default:
    return true;
  }
}
