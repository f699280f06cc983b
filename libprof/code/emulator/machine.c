#include "code/emulator/machine.h"

#include <string.h>

#define LONGEST_INSTRUCTION 15U
/* A leaf may keep its variables this far below the stack pointer. */
#define RED_ZONE 128U
/* A load that needs a new page this often is scattered, and too dear to follow. */
#define LEAST_FETCHES 64U
#define LOADS_TO_A_FETCH 16U

ParspanEmulator *parspan_emulator_new(ParspanProcessView process) {
  ParspanEmulator *emulator = g_new0(ParspanEmulator, 1);
  emulator->process = process;
  emulator->steps = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  emulator->epoch = 1;
  return emulator;
}

void parspan_emulator_free(ParspanEmulator *emulator) {
  g_hash_table_unref(emulator->steps);
  g_free(emulator->cache);
  g_free(emulator);
}

static ParspanKeptPage *place_of(ParspanEmulator *emulator, uint64_t address) {
  uint64_t mixed = address / PARSPAN_PAGE_BYTES * UINT64_C(0x9e3779b97f4a7c15);
  return &emulator->pages[(mixed >> 32) % PARSPAN_KEPT_PAGES];
}

static bool holds(const ParspanEmulator *emulator, const ParspanKeptPage *page, uint64_t address) {
  return page->number == address / PARSPAN_PAGE_BYTES && page->epoch == emulator->epoch;
}

static void fetch(ParspanEmulator *emulator, ParspanKeptPage *page, uint64_t address) {
  page->number = address / PARSPAN_PAGE_BYTES;
  page->epoch = emulator->epoch;
  page->is_readable = emulator->process.read(
      emulator->process.data, page->number * PARSPAN_PAGE_BYTES, page->bytes, sizeof page->bytes);
}

static const uint8_t *read_code(void *data, uint64_t address, size_t *size) {
  static uint8_t bytes[LONGEST_INSTRUCTION];
  for (*size = 0; *size < sizeof bytes; ++*size, address++) {
    ParspanKeptPage *page = place_of(data, address);
    if (!holds(data, page, address))
      fetch(data, page, address);
    if (!page->is_readable)
      break;
    bytes[*size] = page->bytes[address % PARSPAN_PAGE_BYTES];
  }
  return *size ? bytes : NULL;
}

ParspanEmulatedStep *parspan_emulator_find_step(ParspanEmulator *emulator, uint64_t address) {
  ParspanEmulatedStep *step = g_hash_table_lookup(emulator->steps, GSIZE_TO_POINTER(address));
  if (step)
    return step;
  g_hash_table_insert(emulator->steps, GSIZE_TO_POINTER(address),
                      step = g_new0(ParspanEmulatedStep, 1));
  ParspanCodeUse use = emulator->process.use_of(emulator->process.data, address);
  if (use == PARSPAN_CODE_FOLLOWED)
    parspan_step_decode(step, &(ParspanText){.read = read_code, .data = emulator}, address);
  else
    step->kind = use == PARSPAN_CODE_ENDS ? PARSPAN_STEP_END : PARSPAN_STEP_SKIPPED;
  return step;
}

static void copy_stack(ParspanEmulator *emulator, const ParspanFrameValues *frame) {
  uint64_t start = (frame->stack_address & ~UINT64_C(7)) - PARSPAN_STACK_REACH;
  size_t first = frame->stack_address - start;
  size_t size = MIN(frame->stack_size, 2 * PARSPAN_STACK_REACH - first);
  emulator->stack_start = start;
  memset(emulator->stack_doubts, PARSPAN_NOT_COPIED, sizeof emulator->stack_doubts);
  memset(emulator->stack_doubts, PARSPAN_UNKNOWN, (first - RED_ZONE) / 4);
  memset(emulator->stack_doubts + (first + 3) / 4, PARSPAN_SURE, size / 4);
  if (size)
    memcpy(emulator->stack + first, frame->stack, size);
}

ParspanEmulatedStep *parspan_emulator_start(ParspanEmulator *emulator,
                                            const ParspanThreadState *state) {
  static const uint8_t places[] = {PARSPAN_REGISTERS_BY_ENCODING};
  const uint64_t *values = state->frame.registers->values;
  for (size_t i = 0; i < PARSPAN_N_GENERAL; i++)
    emulator->values[i] = values[places[i]];
  memset(emulator->doubts, PARSPAN_SURE, sizeof emulator->doubts);
  parspan_emulator_clobber(emulator, state->has_returned ? PARSPAN_SCRATCH_REGISTERS : 0);
  emulator->values[PARSPAN_THREAD_POINTER] = PARSPAN_MADE_UP_BASE;
  emulator->doubts[PARSPAN_THREAD_POINTER] = PARSPAN_READ_LATE;
  emulator->flags_doubt = PARSPAN_UNKNOWN;
  emulator->guesses = emulator->hidden = emulator->instructions = 0;
  emulator->is_blind = emulator->has_stale_frame = false;
  emulator->run++;
  copy_stack(emulator, &state->frame);
  return parspan_emulator_find_step(emulator, values[PARSPAN_REGISTER_IP]);
}

static bool may_fetch(ParspanEmulator *emulator, ParspanEmulatedStep *step) {
  if (step && step->run != emulator->run) {
    step->run = emulator->run;
    step->fetches = step->loads = 0;
  }
  if (!emulator->fetches_left ||
      (step && step->fetches > LEAST_FETCHES + step->loads / LOADS_TO_A_FETCH))
    return false;
  if (step)
    step->fetches++;
  emulator->fetches_left--;
  return true;
}

static ParspanEmulatedValue value_at(const uint8_t *bytes, unsigned size, uint8_t doubt) {
  ParspanEmulatedValue loaded = {.doubt = doubt};
  if (size == sizeof(uint64_t))
    memcpy(&loaded.value, bytes, sizeof(uint64_t));
  else if (size == sizeof(uint32_t))
    memcpy(&loaded.value, bytes, sizeof(uint32_t));
  else
    loaded.value = bytes[0] | (size > 1 ? (unsigned)bytes[1] << 8 : 0);
  return loaded;
}

ParspanEmulatedValue parspan_emulator_load(ParspanEmulator *emulator, ParspanEmulatedStep *step,
                                           uint64_t address, unsigned size) {
  static const ParspanEmulatedValue unknown = {.doubt = PARSPAN_UNKNOWN};
  if (parspan_emulator_is_on_stack(emulator, address)) {
    uint64_t at = address - emulator->stack_start;
    uint8_t doubt = emulator->stack_doubts[at / 4] | emulator->stack_doubts[(at + size - 1) / 4];
    if (!(doubt & PARSPAN_NOT_COPIED))
      return value_at(emulator->stack + at, size, doubt);
  }
  if (address >= PARSPAN_MADE_UP_BASE / 2)
    return address == PARSPAN_MADE_UP_BASE ? (ParspanEmulatedValue){address, PARSPAN_READ_LATE}
                                           : unknown;
  ParspanKeptPage *page = place_of(emulator, address);
  if (!holds(emulator, page, address)) {
    if (!may_fetch(emulator, step))
      return unknown;
    fetch(emulator, page, address);
  }
  if (step)
    step->loads++;
  return page->is_readable && address % PARSPAN_PAGE_BYTES + size <= PARSPAN_PAGE_BYTES
             ? value_at(page->bytes + address % PARSPAN_PAGE_BYTES, size, PARSPAN_READ_LATE)
             : unknown;
}

void parspan_emulator_store(ParspanEmulator *emulator, uint64_t address, unsigned size,
                            ParspanEmulatedValue value) {
  if (parspan_emulator_is_on_stack(emulator, address)) {
    uint64_t at = address - emulator->stack_start;
    uint8_t *doubts = &emulator->stack_doubts[at / 4];
    doubts[0] = size < 4 && !(*doubts & PARSPAN_NOT_COPIED) && *doubts != PARSPAN_UNKNOWN
                    ? *doubts | value.doubt
                    : value.doubt;
    for (unsigned i = 1; i < size / 4; i++)
      doubts[i] = value.doubt;
    if (size == sizeof(uint64_t))
      memcpy(emulator->stack + at, &value.value, sizeof(uint64_t));
    else if (size < sizeof(uint64_t))
      memcpy(emulator->stack + at, &value.value, size);
    return;
  }
  ParspanKeptPage *page = place_of(emulator, address);
  if (!emulator->keeps_stores || value.doubt == PARSPAN_UNKNOWN || size > sizeof(uint64_t) ||
      !holds(emulator, page, address) || address % PARSPAN_PAGE_BYTES + size > PARSPAN_PAGE_BYTES)
    return;
  memcpy(page->bytes + address % PARSPAN_PAGE_BYTES, &value.value, size);
}
