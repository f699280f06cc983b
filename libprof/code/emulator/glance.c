#include "code/emulator/run.h"

#define STEPS 256
/* Reading a page of the process takes a few microseconds. */
#define FETCHES 6
#define GLANCES_TO_AN_EPOCH 32

typedef struct {
  ParspanEmulator *emulator;
  ParspanGlance *glance;
  uint64_t previous;
  bool starts_with_branch;
} Watcher;

/* After a guess, the thread may not get to a store at all. The first may be only for the flags,
 * which samples lack. */
static ParspanTouch touch_of(const Watcher *watcher, uint64_t address, uint64_t size,
                             unsigned access) {
  uint64_t bytes = (size < PARSPAN_LINE_BYTES ? (UINT64_C(1) << size) - 1 : UINT64_MAX)
                   << address % PARSPAN_LINE_BYTES;
  bool writes =
      access & PARSPAN_ACCESS_WRITES && watcher->emulator->guesses <= watcher->starts_with_branch;
  return (ParspanTouch){.line = address / PARSPAN_LINE_BYTES,
                        .read = access & PARSPAN_ACCESS_READS ? bytes : 0,
                        .written = writes ? bytes : 0,
                        .is_atomic = access & PARSPAN_ACCESS_IS_ATOMIC};
}

static void add_touch(void *data, const ParspanEmulatedStep *step, uint64_t address, uint64_t size,
                      unsigned access) {
  Watcher *watcher = data;
  ParspanGlance *glance = watcher->glance;
  ParspanTouch touch = touch_of(watcher, address, size, access);
  if (access & PARSPAN_ACCESS_IS_LOCAL || address >= PARSPAN_MADE_UP_BASE / 2)
    return;
  if (step->address == watcher->previous && !glance->stalled.line)
    glance->stalled = touch;
  ParspanTouch *own = glance->touches;
  while (own < glance->touches + glance->n_touches && own->line != touch.line)
    own++;
  if (own < glance->touches + glance->n_touches)
    *own = (ParspanTouch){.line = touch.line,
                          .read = own->read | touch.read,
                          .written = own->written | touch.written,
                          .is_atomic = own->is_atomic || touch.is_atomic};
  else if (glance->n_touches < PARSPAN_MOST_TOUCHES)
    glance->touches[glance->n_touches++] = touch;
}

/* An instruction that has changed its own address's registers shows it when it runs again. */
static void add_previous(Watcher *watcher) {
  ParspanEmulator *emulator = watcher->emulator;
  const ParspanEmulatedStep *step = parspan_emulator_find_step(emulator, watcher->previous);
  uint16_t used = parspan_general_bit(step->base) | parspan_general_bit(step->index);
  ParspanEmulatedValue address = parspan_step_address(emulator, step);
  if (step->address == watcher->previous && step->access && !(step->clobbers & used) &&
      address.doubt != PARSPAN_UNKNOWN)
    add_touch(watcher, step, address.value, step->access_size, step->access);
}

void parspan_emulator_glance(ParspanEmulator *emulator, const ParspanThreadState *state,
                             uint64_t previous, ParspanGlance *glance) {
  Watcher watcher = {.emulator = emulator, .glance = glance, .previous = previous};
  glance->stalled = (ParspanTouch){0};
  glance->n_touches = 0;
  glance->loop = 0;
  emulator->epoch += emulator->keeps_stores || emulator->run % GLANCES_TO_AN_EPOCH == 0;
  emulator->keeps_stores = false;
  emulator->fetches_left = FETCHES;
  ParspanEmulatedStep *step = parspan_emulator_start(emulator, state);
  watcher.starts_with_branch = step->kind == PARSPAN_STEP_BRANCH;
  if (previous)
    add_previous(&watcher);
  for (int i = 0; step && i < STEPS; i++) {
    uint64_t branch = step->kind == PARSPAN_STEP_BRANCH ? step->address : 0;
    step = parspan_emulator_run(emulator, step, add_touch, &watcher);
    if (step && !glance->loop && step->address < branch)
      glance->loop = step->address;
  }
}
