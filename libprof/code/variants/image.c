/* Lays out the copies of a loop. Each keeps the order of its blocks, starts early in a cache line,
 * and may have a counter at its head. */
#include "code/variants/rewrite.h"

#define WINDOW_SIZE 32U

typedef struct {
  uint32_t jump;
  uint32_t index;   /* of the instruction that it goes to, or PARSPAN_NOWHERE */
  uint64_t address; /* in the module */
} Jump;

typedef struct {
  ParspanAssembler *assembler;
  const ParspanBody *body;
  ParspanVariant variant;
  uint32_t index;
  bool is_replay; /* it runs in the child, and not in the program */
  bool is_counted;

  uint32_t *places;
  GArray *jumps;
  uint32_t expiry; /* the jump that is taken when the counter runs out */
  uint32_t resume; /* the place just after it */
  uint32_t last;   /* the place of the last instruction, which a branch may be fused with */
  uint32_t splits[WINDOW_SIZE]; /* by the shift of the copy: the branches that a window would cut */
} Copy;

/* A register that the loop leaves alone costs less than memory, where the tracer reads it. */
static ZydisEncoderOperand find_counter(const Copy *copy) {
  uint64_t spare = PARSPAN_GENERAL_SET & ~copy->body->used & ~PARSPAN_STACK_POINTER &
                   ~parspan_tape_find_register(copy->body);
  return spare && copy->variant != PARSPAN_ROUTINE_TRACE
             ? parspan_operand_register(ZYDIS_REGISTER_RAX + __builtin_ctzll(spare))
             : PARSPAN_IN_IMAGE(left);
}

/* Intel's Skylake family decodes a 32-byte window anew each time if a branch reaches its end. That
 * would slow a variant by the luck of its layout. */
static uint32_t write_branch(Copy *copy, ZydisMnemonic mnemonic) {
  uint32_t start =
      mnemonic == ZYDIS_MNEMONIC_JMP ? parspan_assembler_here(copy->assembler) : copy->last;
  uint32_t end = copy->last = parspan_emit_jump(copy->assembler, mnemonic);
  for (uint32_t shift = 0; shift < WINDOW_SIZE; shift++)
    copy->splits[shift] += (start + shift) / WINDOW_SIZE != (end + shift) / WINDOW_SIZE;
  return end;
}

static void add_jump(Copy *copy, ZydisMnemonic mnemonic, uint32_t index, uint64_t address) {
  Jump jump = {.jump = write_branch(copy, mnemonic), .index = index, .address = address};
  g_array_append_val(copy->jumps, jump);
}

static void write_counter(Copy *copy) {
  ParspanAssembler *assembler = copy->assembler;
  copy->last = parspan_assembler_here(assembler);
  if (copy->is_replay)
    PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_DEC, find_counter(copy));
  else
    parspan_emit_countdown(assembler, offsetof(ParspanWatchCounters, left));
  copy->expiry = copy->resume = write_branch(copy, ZYDIS_MNEMONIC_JZ);
}

static bool has_tape(const Copy *copy) {
  return copy->body->row_size && copy->variant != PARSPAN_VARIANT_REFERENCE;
}

static void write_head(Copy *copy) {
  if (copy->is_counted)
    write_counter(copy);
  if (has_tape(copy))
    parspan_tape_advance(copy->assembler, copy->body);
  parspan_rewrite_head(copy->assembler, copy->body, copy->variant);
}

static void write_instruction(Copy *copy, uint32_t index) {
  ParspanAssembler *assembler = copy->assembler;
  const ParspanInstruction *own = &copy->body->at[index];
  bool is_taped = own->is_taped && has_tape(copy);
  bool is_writing = copy->variant == PARSPAN_ROUTINE_TRACE;
  copy->places[index] = parspan_assembler_here(assembler);
  if (index == copy->body->head)
    write_head(copy);
  if (own->op == PARSPAN_OP_BRANCH) {
    add_jump(copy,
             is_taped ? parspan_tape_decide(assembler, copy->body, own, is_writing)
                      : own->decoded.mnemonic,
             own->next[1], own->ways[1]);
  } else {
    copy->last = parspan_assembler_here(assembler);
    parspan_rewrite(assembler, copy->body, copy->variant, own);
    if (is_taped)
      parspan_tape_move_result(assembler, copy->body, own, is_writing);
  }
  if (own->ways[0] && own->next[0] != index + 1)
    add_jump(copy, ZYDIS_MNEMONIC_JMP, own->next[0], own->ways[0]);
}

static void write_hook(const Copy *copy, uint32_t hook) {
  parspan_emit_stack_move(copy->assembler, -PARSPAN_RED_ZONE);
  PARSPAN_EMIT(copy->assembler, ZYDIS_MNEMONIC_PUSH,
               parspan_operand_number(copy->index * PARSPAN_N_HOOKS + hook));
  PARSPAN_EMIT(copy->assembler, ZYDIS_MNEMONIC_CALL, PARSPAN_IN_IMAGE(hook));
  parspan_emit_stack_move(copy->assembler, PARSPAN_RED_ZONE + 8);
}

static void move_counter(const Copy *copy, bool is_start) {
  ZydisEncoderOperand both[] = {PARSPAN_IN_IMAGE(left), find_counter(copy)};
  if (both[1].type == ZYDIS_OPERAND_TYPE_REGISTER)
    PARSPAN_EMIT(copy->assembler, ZYDIS_MNEMONIC_MOV, both[is_start], both[!is_start]);
}

static void write_exit(const Copy *copy, uint64_t address) {
  if (copy->is_replay) {
    move_counter(copy, false);
    PARSPAN_EMIT(copy->assembler, ZYDIS_MNEMONIC_JMP, PARSPAN_IN_IMAGE(done));
    return;
  }
  if (copy->is_counted)
    write_hook(copy, PARSPAN_HOOK_LEAVE);
  parspan_emit_to_module(copy->assembler, ZYDIS_MNEMONIC_JMP, address);
}

static void write_expiry(const Copy *copy) {
  ParspanAssembler *assembler = copy->assembler;
  parspan_assembler_aim(assembler, copy->expiry, parspan_assembler_here(assembler));
  if (copy->is_replay) {
    write_exit(copy, 0);
  } else {
    write_hook(copy, PARSPAN_HOOK_TICK);
    parspan_assembler_aim(assembler, parspan_emit_jump(assembler, ZYDIS_MNEMONIC_JMP),
                          copy->resume);
  }
}

static void write_body(Copy *copy, uint32_t shift) {
  parspan_emit_alignment(copy->assembler, shift);
  copy->last = parspan_assembler_here(copy->assembler);
  for (uint32_t i = 0; i < copy->body->count; i++)
    write_instruction(copy, i);
}

/* From a draft of the copy. */
static uint32_t choose_shift(Copy draft) {
  g_autoptr(GByteArray) code = g_byte_array_new();
  g_autoptr(GArray) fixups = g_array_new(FALSE, FALSE, sizeof(ParspanFixup));
  g_autoptr(GArray) jumps = g_array_new(FALSE, FALSE, sizeof(Jump));
  draft.jumps = jumps;
  draft.assembler = &(ParspanAssembler){.code = code, .fixups = fixups};
  write_body(&draft, 0);
  uint32_t best = 0;
  for (uint32_t shift = 1; shift < WINDOW_SIZE; shift++)
    best = draft.splits[shift] < draft.splits[best] ? shift : best;
  return best;
}

/* Starts with a jump to the head. Returns the head's place. */
static uint32_t write_loop(Copy copy) {
  ParspanAssembler *assembler = copy.assembler;
  g_autofree uint32_t *places = copy.places = g_new0(uint32_t, copy.body->count);
  g_autoptr(GArray) jumps = copy.jumps = g_array_new(FALSE, FALSE, sizeof(Jump));
  uint32_t shift = choose_shift(copy);
  add_jump(&copy, ZYDIS_MNEMONIC_JMP, copy.body->head, 0);
  write_body(&copy, shift);
  for (guint i = 0; i < jumps->len; i++) {
    const Jump *jump = &g_array_index(jumps, Jump, i);
    bool leaves = jump->index == PARSPAN_NOWHERE;
    parspan_assembler_aim(assembler, jump->jump,
                          leaves ? parspan_assembler_here(assembler) : places[jump->index]);
    if (leaves)
      write_exit(&copy, jump->address);
  }
  if (copy.is_counted)
    write_expiry(&copy);
  return places[copy.body->head];
}

/* Most entries go straight to a plain copy. The others count their iterations. */
static void write_watch(Copy copy) {
  ParspanAssembler *assembler = copy.assembler;
  copy.variant = PARSPAN_VARIANT_REFERENCE;
  parspan_emit_countdown(assembler, offsetof(ParspanWatchCounters, skip));
  uint32_t skip = parspan_emit_jump(assembler, ZYDIS_MNEMONIC_JNS);
  write_hook(&copy, PARSPAN_HOOK_ENTER);
  write_loop(copy);
  copy.is_counted = false;
  parspan_assembler_aim(assembler, skip, write_loop(copy));
}

static void write_replay(Copy copy) {
  move_counter(&copy, true);
  if (has_tape(&copy))
    parspan_tape_start(copy.assembler, copy.body);
  parspan_rewrite_prologue(copy.assembler, copy.body, copy.variant);
  if (copy.variant == PARSPAN_ROUTINE_EMPTY)
    write_exit(&copy, 0);
  else
    write_loop(copy);
}

static uint32_t write_routine(Copy copy) {
  uint32_t start = parspan_assembler_here(copy.assembler);
  copy.assembler->has_failed = !parspan_variant_applies(copy.body, copy.variant);
  if (!copy.assembler->has_failed)
    (copy.is_replay ? write_replay : write_watch)(copy);
  return copy.assembler->has_failed ? 0 : start;
}

void parspan_image_write(ParspanAssembler *assembler, const ParspanBody *body, uint32_t index,
                         ParspanRoutines *routines) {
  for (ParspanVariant i = 0; i < PARSPAN_N_ROUTINES; i++)
    routines->counted[i] = write_routine((Copy){.assembler = assembler,
                                                .body = body,
                                                .variant = i,
                                                .index = index,
                                                .is_replay = i != PARSPAN_ROUTINE_WATCH,
                                                .is_counted = true});
  for (ParspanVariant i = 0; i < PARSPAN_N_VARIANTS; i++)
    routines->bare[i] = write_routine((Copy){
        .assembler = assembler, .body = body, .variant = i, .index = index, .is_replay = true});
}
