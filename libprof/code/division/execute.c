/* What one instruction does to what is known. Marks pass through arithmetic and the stack, and end
 * at any other memory and at floating-point numbers. */
#include "code/division/trace.h"

#include <math.h>

/* What a symbol is for. */
enum {
  RESULT = PARSPAN_MOST_PLACES,
  SECOND_RESULT,
  GLOBAL,
  STACK,
  FIRST_STACK,
  LOADED,
  ADDRESS,
  FOUND_IN, /* plus a register that held nothing known */
  GIVEN_IN = FOUND_IN + PARSPAN_N_GENERAL,
};

/* The bits that describe each argument. */
enum {
  ARGUMENT_QUOTIENT = 4, /* after PARSPAN_FROM_TEAM's */
  ARGUMENT_BY_REFERENCE = 8,
  ARGUMENT_BITS = 4,
};

#define UNCHUNKED_SCHEDULE 34
#define SCHEDULE_BITS 0xff

static const uint8_t argument_registers[PARSPAN_N_ARGUMENTS] = {
    PARSPAN_RDI, PARSPAN_RSI, PARSPAN_RDX, PARSPAN_RCX, PARSPAN_R8, PARSPAN_R9};

typedef struct {
  ParspanTracer *trace;
  ParspanValues *values;
  ParspanState *state;
  uint32_t node;
  const ParspanOperation *own;
} Machine;

uint32_t parspan_tracer_name(ParspanTracer *trace, uint32_t node, uint32_t purpose,
                             ParspanMarks marks, double rate) {
  uint32_t name = parspan_values_name(trace->values, node, purpose);
  ParspanUnknown *symbol = parspan_values_symbol(trace->values, name);
  symbol->marks |= marks;
  symbol->rate = rate;
  return name;
}

static ParspanValue fresh(const Machine *machine, uint32_t purpose, ParspanMarks marks,
                          double rate) {
  return parspan_value_of_symbol(
      machine->values, parspan_tracer_name(machine->trace, machine->node, purpose, marks, rate));
}

static ParspanMarks marks_of(const Machine *machine, ParspanValue value) {
  return parspan_value_marks(machine->values, value);
}

static ParspanValue number(const Machine *machine, int64_t constant) {
  return parspan_value_of_number(machine->values, constant);
}

static ParspanValue add(const Machine *machine, uint32_t purpose, ParspanValue first,
                        int64_t factor, ParspanValue second) {
  ParspanValue sum = parspan_value_add(machine->values, first, factor, second);
  return sum ? sum
             : fresh(machine, purpose, marks_of(machine, first) | marks_of(machine, second),
                     parspan_value_rate(machine->values, first) +
                         (double)factor * parspan_value_rate(machine->values, second));
}

/* A number from the team goes where it cannot be followed. */
static void lose(const Machine *machine, ParspanMarks marks) {
  machine->state->knows_itself |= marks & PARSPAN_FROM_TEAM && !(marks & PARSPAN_FROM_QUOTIENT);
}

static ParspanValue get_register(const Machine *machine, unsigned place) {
  ParspanHeld *held = &machine->state->at[place];
  if (!held->value)
    *held = (ParspanHeld){.value = fresh(machine, FOUND_IN + place, PARSPAN_FROM_ELSEWHERE, 0),
                          .is_narrow = true};
  return held->value;
}

static ParspanValue address_of(const Machine *machine) {
  const ParspanAccess *access = &machine->own->access;
  ParspanValue address = access->is_global || !access->is_plain
                             ? fresh(machine, GLOBAL, PARSPAN_FROM_ELSEWHERE, 0)
                             : number(machine, access->offset);
  if (access->base != PARSPAN_NO_REGISTER)
    address = add(machine, ADDRESS, address, 1, get_register(machine, access->base));
  if (access->index != PARSPAN_NO_REGISTER)
    address = add(machine, ADDRESS, address, access->scale, get_register(machine, access->index));
  return address;
}

/* Slot 0 is none. */
static ParspanStackSlot slot_at(const ParspanValues *values, ParspanValue address) {
  uint32_t base = parspan_value_find_base(values, address);
  int64_t offset = parspan_value_sum(values, address)->constant;
  return parspan_values_symbol(values, base)->is_stack && offset == (int32_t)offset
             ? (ParspanStackSlot){base, (int32_t)offset}
             : (ParspanStackSlot){0};
}

static uint32_t find_place(ParspanTracer *trace, ParspanStackSlot slot, int distance, bool adds) {
  void *key =
      GSIZE_TO_POINTER((uint64_t)slot.base << 32 | ((uint32_t)slot.offset + (uint32_t)distance));
  uint32_t place = GPOINTER_TO_UINT(g_hash_table_lookup(trace->places, key));
  if (!place && adds && slot.base && trace->n_places < PARSPAN_MOST_PLACES) {
    trace->slots[place = trace->n_places++] = slot;
    g_hash_table_insert(trace->places, key, GUINT_TO_POINTER(place));
  }
  return place;
}

static ParspanValue load(const Machine *machine, ParspanValue address, unsigned size) {
  uint32_t place = find_place(machine->trace, slot_at(machine->values, address), 0, false);
  ParspanHeld held = place ? machine->state->at[place] : (ParspanHeld){0};
  if (held.value && (size == sizeof(uint32_t) || (size == sizeof(uint64_t) && !held.is_narrow)))
    return held.value;
  uint32_t base = parspan_value_sum(machine->values, address)->constant
                      ? 0
                      : parspan_value_find_base(machine->values, address);
  lose(machine, marks_of(machine, address));
  return fresh(machine, LOADED,
               PARSPAN_FROM_ELSEWHERE | marks_of(machine, held.value) |
                   parspan_values_symbol(machine->values, base)->pointee_marks,
               0);
}

static void store(const Machine *machine, ParspanValue address, unsigned size, ParspanValue value) {
  ParspanStackSlot slot = slot_at(machine->values, address);
  ParspanHeld *at = machine->state->at;
  for (int distance = -(int)sizeof(uint32_t); slot.base && distance < (int)size;
       distance += sizeof(uint32_t)) {
    uint32_t place = find_place(machine->trace, slot, distance, false);
    if (place && (distance >= 0 || !at[place].is_narrow))
      at[place] = (ParspanHeld){0};
  }
  uint32_t place = value ? find_place(machine->trace, slot, 0, true) : 0;
  if (place)
    at[place] = (ParspanHeld){.value = value, .is_narrow = size < sizeof(uint64_t)};
  else
    lose(machine, marks_of(machine, address) | marks_of(machine, value));
}

static ParspanValue get(const Machine *machine, const ParspanOperand *operand) {
  if (operand->kind == PARSPAN_OPERAND_REGISTER)
    return get_register(machine, operand->number_of_register);
  return operand->kind == PARSPAN_OPERAND_MEMORY ? load(machine, address_of(machine), operand->size)
                                                 : number(machine, operand->number);
}

/* A stack that is aligned, or grows by a variable size, has a new base. */
static void set_register(const Machine *machine, unsigned place, unsigned size,
                         ParspanValue value) {
  if (place == PARSPAN_RSP && !slot_at(machine->values, value).base) {
    uint32_t base =
        parspan_tracer_name(machine->trace, machine->node, machine->own ? STACK : FIRST_STACK,
                            PARSPAN_FROM_ELSEWHERE, 0);
    parspan_values_symbol(machine->values, base)->is_stack = true;
    value = parspan_value_of_symbol(machine->values, base);
  }
  machine->state->at[place] = (ParspanHeld){.value = value, .is_narrow = size < sizeof(uint64_t)};
}

static void set(const Machine *machine, const ParspanOperand *operand, ParspanValue value) {
  if (operand->kind == PARSPAN_OPERAND_REGISTER)
    set_register(machine, operand->number_of_register, operand->size, value);
  else if (operand->kind == PARSPAN_OPERAND_MEMORY)
    store(machine, address_of(machine), operand->size, value);
}

static void compare(const Machine *machine, ParspanValue left, ParspanValue right) {
  machine->state->at[PARSPAN_PLACE_LEFT] = (ParspanHeld){.value = left};
  machine->state->at[PARSPAN_PLACE_RIGHT] = (ParspanHeld){.value = right};
}

static ParspanMarks compared_marks(const ParspanTracer *trace, const ParspanState *state) {
  return parspan_value_marks(trace->values, state->at[PARSPAN_PLACE_LEFT].value) |
         parspan_value_marks(trace->values, state->at[PARSPAN_PLACE_RIGHT].value);
}

/* Comparing the thread's number with a remainder only decides who gets one more iteration. */
static void use_comparison(const Machine *machine) {
  ParspanMarks marks = compared_marks(machine->trace, machine->state);
  machine->state->is_guarded |= (marks & PARSPAN_FROM_QUOTIENT) != 0;
  if (!(marks & PARSPAN_FROM_REMAINDER) || machine->own->condition <= PARSPAN_IF_UNEQUAL)
    lose(machine, marks);
}

static ParspanValue multiply(const Machine *machine, ParspanValue first, ParspanValue second) {
  if (parspan_value_is_number(machine->values, first) ||
      parspan_value_is_number(machine->values, second)) {
    bool is_first = parspan_value_is_number(machine->values, first);
    return add(machine, RESULT, number(machine, 0),
               parspan_value_sum(machine->values, is_first ? first : second)->constant,
               is_first ? second : first);
  }
  return fresh(machine, RESULT, marks_of(machine, first) | marks_of(machine, second), 0);
}

static ParspanValue compute(const Machine *machine) {
  const ParspanOperation *own = machine->own;
  if (own->action == PARSPAN_DO_ADDRESS)
    return address_of(machine);
  ParspanValue from = get(machine, &own->from);
  if (own->action == PARSPAN_DO_MOVE)
    return from;
  if (own->action == PARSPAN_DO_MULTIPLY)
    return multiply(machine, from, get(machine, &own->by));
  ParspanValue to = get(machine, &own->to);
  ParspanMarks marks = marks_of(machine, to) | marks_of(machine, from);
  double rate = parspan_value_rate(machine->values, to);
  double other_rate = parspan_value_rate(machine->values, from);
  int bits = (int)(own->from.number & 63);
  switch (own->action) {
  case PARSPAN_DO_ADD:
  case PARSPAN_DO_SUBTRACT:
    return add(machine, RESULT, to, own->action == PARSPAN_DO_ADD ? 1 : -1, from);
  case PARSPAN_DO_NEGATE:
  case PARSPAN_DO_INVERT:
    return add(machine, RESULT, number(machine, own->action == PARSPAN_DO_NEGATE ? 0 : -1), -1, to);
  case PARSPAN_DO_SHIFT_UP:
    return multiply(machine, to, number(machine, (int64_t)(UINT64_C(1) << bits)));
  case PARSPAN_DO_SHIFT_DOWN:
    return fresh(machine, RESULT, marks, ldexp(rate, -bits));
  case PARSPAN_DO_SELECT:
    use_comparison(machine);
    return to == from
               ? to
               : fresh(machine, RESULT, marks, fabs(rate) > fabs(other_rate) ? rate : other_rate);
  default: /* a mask that keeps the high bits only rounds */
    return fresh(machine, RESULT, marks,
                 own->from.number < 0 || own->from.number >= INT32_MAX / 2 ? rate : 0);
  }
}

static ParspanMarks add_quotient(const Machine *machine, ParspanQuotient quotient) {
  ParspanTracer *trace = machine->trace;
  uint32_t index = 0;
  while (index < trace->n_quotients && trace->quotients[index].node != machine->node)
    index++;
  if (index == PARSPAN_MOST_DIVISIONS)
    return PARSPAN_FROM_TEAM | PARSPAN_FROM_ELSEWHERE;
  quotient.node = machine->node;
  trace->quotients[index] = quotient;
  trace->n_quotients = MAX(trace->n_quotients, index + 1);
  return parspan_quotient_mark(index);
}

static void divide(const Machine *machine) {
  ParspanValue dividend = get_register(machine, PARSPAN_RAX);
  ParspanMarks own = marks_of(machine, dividend);
  ParspanMarks by = marks_of(machine, get(machine, &machine->own->from));
  ParspanMarks marks[] = {own | by, own | by};
  bool divides_work = (by & (PARSPAN_FROM_TEAM | PARSPAN_FROM_QUOTIENT)) == PARSPAN_FROM_SIZE;
  if (divides_work) {
    marks[0] = add_quotient(machine, (ParspanQuotient){.dividend = dividend}) |
               (own & PARSPAN_FROM_THREAD);
    marks[1] = PARSPAN_FROM_REMAINDER | PARSPAN_FROM_SIZE;
  }
  unsigned size = machine->own->from.size;
  set_register(machine, PARSPAN_RAX, size, fresh(machine, RESULT, marks[0], divides_work));
  set_register(machine, PARSPAN_RDX, size, fresh(machine, SECOND_RESULT, marks[1], 0));
}

static void execute_arithmetic(const Machine *machine) {
  const ParspanOperation *own = machine->own;
  if (own->action == PARSPAN_DO_COMPARE) {
    ParspanValue left = get(machine, &own->to);
    compare(machine, left, get(machine, &own->from));
    return;
  }
  ParspanValue result = compute(machine);
  if (own->action != PARSPAN_DO_TEST)
    set(machine, &own->to, result);
  if (own->sets_flags)
    compare(machine, result, number(machine, 0));
}

static void execute_other(const Machine *machine) {
  const ParspanOperation *own = machine->own;
  ParspanMarks marks = PARSPAN_FROM_ELSEWHERE;
  for (unsigned rest = own->reads; rest; rest &= rest - 1)
    marks |= marks_of(machine, machine->state->at[__builtin_ctz(rest)].value);
  if (own->reads_flags)
    use_comparison(machine);
  if (own->access.stores && own->access.is_plain)
    store(machine, address_of(machine), own->access.size, 0);
  for (unsigned rest = parspan_access_registers(&own->access); rest; rest &= rest - 1)
    lose(machine, marks_of(machine, machine->state->at[__builtin_ctz(rest)].value));
  if (!own->writes || own->is_atomic) {
    lose(machine, marks);
    marks = PARSPAN_FROM_ELSEWHERE;
  }
  marks = own->reads_flags && !own->reads ? 0 : marks;
  for (unsigned rest = own->writes; rest; rest &= rest - 1) {
    unsigned place = (unsigned)__builtin_ctz(rest);
    set_register(machine, place, own->to.size, fresh(machine, GIVEN_IN + place, marks, 0));
  }
  if (own->sets_flags)
    compare(machine, 0, 0);
}

static void move_stack(const Machine *machine, unsigned from, int64_t distance) {
  set_register(machine, PARSPAN_RSP, sizeof(uint64_t),
               add(machine, ADDRESS, get_register(machine, from), 1, number(machine, distance)));
}

static void push(const Machine *machine) {
  ParspanValue value = machine->own->from.kind ? get(machine, &machine->own->from) : 0;
  move_stack(machine, PARSPAN_RSP, -(int64_t)sizeof(uint64_t));
  store(machine, get_register(machine, PARSPAN_RSP), sizeof(uint64_t), value);
}

static void pop(const Machine *machine, unsigned from, const ParspanOperand *to) {
  ParspanValue value = load(machine, get_register(machine, from), sizeof(uint64_t));
  move_stack(machine, from, sizeof(uint64_t));
  set(machine, to, value);
}

/* libomp's arguments point at the first and the last iteration. */
static void take_bounds(const Machine *machine) {
  const ParspanSum *schedule =
      parspan_value_sum(machine->values, get_register(machine, PARSPAN_RDX));
  ParspanMarks mark =
      add_quotient(machine, (ParspanQuotient){.is_by_runtime = true,
                                              .is_cyclic = (schedule->constant & SCHEDULE_BITS) !=
                                                           UNCHUNKED_SCHEDULE});
  for (unsigned last = 0; last < 2; last++) {
    uint32_t place =
        find_place(machine->trace,
                   slot_at(machine->values, get_register(machine, PARSPAN_R8 + last)), 0, true);
    if (place)
      machine->state->at[place].value = fresh(machine, RESULT + last, mark, last);
  }
}

static void call(const Machine *machine, const ParspanFlowNode *node) {
  ParspanState *state = machine->state;
  ParspanImport import = node->import;
  ParspanCallEffect effect = parspan_functions_call(machine->trace->functions, node);
  bool asks = import == PARSPAN_IMPORT_TEAM_SIZE || import == PARSPAN_IMPORT_THREAD_NUMBER;
  if (import == PARSPAN_IMPORT_STATIC_BOUNDS)
    take_bounds(machine);
  if (import == PARSPAN_IMPORT_COPY)
    machine->trace->sides[machine->node].left = state->at[PARSPAN_RDX].value;
  machine->trace->asks_team |= asks || import == PARSPAN_IMPORT_STATIC_BOUNDS;
  state->is_guarded |= import == PARSPAN_IMPORT_CONSTRUCT;
  if (import <= PARSPAN_IMPORT_COPY) {
    state->knows_itself |= effect.tells_apart;
    for (uint32_t rest = parspan_state_describe_call(machine->trace, state); rest;
         rest >>= ARGUMENT_BITS)
      lose(machine, rest & ARGUMENT_QUOTIENT ? 0 : rest & PARSPAN_FROM_TEAM);
  }
  state->is_guarded &= !effect.has_barrier;
  if (effect.has_barrier)
    state->solo = state->guard = 0;
  for (unsigned rest = effect.writes; rest; rest &= rest - 1)
    state->at[__builtin_ctz(rest)] = (ParspanHeld){0};
  compare(machine, 0, 0);
  if (asks)
    set_register(machine, PARSPAN_RAX, sizeof(uint32_t),
                 fresh(machine, RESULT,
                       import == PARSPAN_IMPORT_TEAM_SIZE ? PARSPAN_FROM_SIZE : PARSPAN_FROM_THREAD,
                       0));
}

/* Whether the sides are equal for just one thread, such as `thread == size - 1`. */
static bool picks_one_thread(const ParspanTracer *trace, ParspanSides sides) {
  ParspanValue difference = parspan_value_add(trace->values, sides.left, -1, sides.right);
  const ParspanSum *sum = parspan_value_sum(trace->values, difference);
  unsigned threads = 0;
  for (unsigned i = 0; i < parspan_sum_count(sum); i++) {
    const ParspanUnknown *symbol = parspan_values_symbol(trace->values, sum->symbols[i]);
    const ParspanFlowNode *node = &trace->flow->nodes[symbol->node];
    if (symbol->marks & ~(PARSPAN_FROM_SIZE | PARSPAN_FROM_ELSEWHERE) &&
        (symbol->is_merged || symbol->marks & ~(PARSPAN_FROM_THREAD | PARSPAN_FROM_ELSEWHERE) ||
         (node->import != PARSPAN_IMPORT_THREAD_NUMBER && symbol->node != trace->flow->entry)))
      return false;
    threads += (symbol->marks & PARSPAN_FROM_THREAD) != 0;
    if (symbol->first)
      return false;
  }
  return threads == 1;
}

static void branch(const Machine *machine) {
  ParspanState *state = machine->state;
  ParspanSides sides = {state->at[PARSPAN_PLACE_LEFT].value, state->at[PARSPAN_PLACE_RIGHT].value};
  machine->trace->sides[machine->node] = sides;
  state->is_guarded |= (compared_marks(machine->trace, state) & PARSPAN_FROM_QUOTIENT) != 0;
  if (machine->own->condition > PARSPAN_IF_UNEQUAL || !picks_one_thread(machine->trace, sides))
    use_comparison(machine);
}

void parspan_state_follow(const ParspanTracer *trace, ParspanState *state, uint32_t node,
                          uint32_t next) {
  const ParspanOperation *own = &trace->flow->nodes[node].operation;
  bool is_taken = trace->flow->nodes[next].operation.address == own->target;
  if (own->action == PARSPAN_DO_BRANCH && !state->solo &&
      own->condition == (is_taken ? PARSPAN_IF_EQUAL : PARSPAN_IF_UNEQUAL) &&
      picks_one_thread(trace, trace->sides[node]))
    state->solo = next + 1;
  if (own->action == PARSPAN_DO_BRANCH && !state->guard &&
      compared_marks(trace, state) & PARSPAN_FROM_QUOTIENT)
    state->guard = next + 1;
}

void parspan_state_execute(ParspanTracer *trace, ParspanState *state, uint32_t node) {
  const ParspanFlowNode *at = &trace->flow->nodes[node];
  const ParspanOperation *own = &at->operation;
  Machine machine = {
      .trace = trace, .values = trace->values, .state = state, .node = node, .own = own};
  state->knows_itself |= own->is_atomic || own->access.is_thread_local;
  if (own->action == PARSPAN_DO_REPEAT)
    trace->sides[node].left = state->at[PARSPAN_RCX].value;
  if (own->action == PARSPAN_DO_DIVIDE)
    divide(&machine);
  else if (own->action <= PARSPAN_DO_TEST)
    execute_arithmetic(&machine);
  else if (own->action == PARSPAN_DO_PUSH)
    push(&machine);
  else if (own->action == PARSPAN_DO_POP)
    pop(&machine, PARSPAN_RSP, &own->to);
  else if (own->action == PARSPAN_DO_LEAVE)
    pop(&machine, PARSPAN_RBP,
        &(ParspanOperand){.kind = PARSPAN_OPERAND_REGISTER,
                          .size = sizeof(uint64_t),
                          .number_of_register = PARSPAN_RBP});
  else if (own->action == PARSPAN_DO_CALL || at->is_import)
    call(&machine, at);
  else if (own->action == PARSPAN_DO_BRANCH)
    branch(&machine);
  else if (own->action != PARSPAN_DO_STOP)
    execute_other(&machine);
}

uint32_t parspan_state_describe_call(ParspanTracer *trace, const ParspanState *state) {
  uint32_t arguments = 0;
  for (unsigned i = 0; i < PARSPAN_N_ARGUMENTS; i++) {
    ParspanValue value = state->at[argument_registers[i]].value;
    uint32_t place = find_place(trace, slot_at(trace->values, value), 0, false);
    ParspanMarks marks = parspan_value_marks(trace->values, place ? state->at[place].value : value);
    uint32_t own = (uint32_t)(marks & PARSPAN_FROM_TEAM) |
                   (marks & PARSPAN_FROM_QUOTIENT ? ARGUMENT_QUOTIENT : 0);
    arguments |= (own && place ? own | ARGUMENT_BY_REFERENCE : own) << ARGUMENT_BITS * i;
  }
  return arguments;
}

void parspan_state_enter(ParspanTracer *trace, ParspanState *state, uint32_t arguments) {
  Machine machine = {
      .trace = trace, .values = trace->values, .state = state, .node = trace->flow->entry};
  *state = (ParspanState){.is_reached = true};
  set_register(&machine, PARSPAN_RSP, sizeof(uint64_t), 0);
  for (unsigned i = 0; i < PARSPAN_N_ARGUMENTS; i++, arguments >>= ARGUMENT_BITS) {
    ParspanMarks marks = (arguments & PARSPAN_FROM_TEAM) |
                         (arguments & ARGUMENT_QUOTIENT ? PARSPAN_FROM_CALLERS_QUOTIENT : 0);
    bool is_pointer = arguments & ARGUMENT_BY_REFERENCE;
    uint32_t name = parspan_tracer_name(trace, machine.node, FOUND_IN + argument_registers[i],
                                        PARSPAN_FROM_ELSEWHERE | (is_pointer ? 0 : marks), 0);
    parspan_values_symbol(trace->values, name)->pointee_marks = is_pointer ? marks : 0;
    set_register(&machine, argument_registers[i], sizeof(uint32_t),
                 parspan_value_of_symbol(trace->values, name));
  }
}
