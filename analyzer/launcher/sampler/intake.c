#include "launcher/sampler/intake.h"

#include "format/arch.h"
#include "profile/vector.h"

#include <stdlib.h>

/* Memory this near the stack pointer is the thread's own frames. */
#define NEAR_STACK_PAGES UINT64_C(16)
/* A glance takes some 10 us, so on a large machine only some samples get one. */
#define NS_TO_A_GLANCE 800000U
#define FIRST_GLANCES 256U

void parspan_intake_init(ParspanIntake *intake, ParspanStore *store) {
  *intake = (ParspanIntake){
      .spaces = parspan_spaces_new(), .store = store, .contention = parspan_contention_new()};
  intake->windows = parspan_windows_new(intake->spaces, store);
  parspan_arch_anchor(&intake->first_ticks, &intake->first_ns);
}

void parspan_intake_clear(ParspanIntake *intake) {
  if (!intake->spaces)
    return;
  parspan_windows_finish(intake->windows);
  parspan_contention_finish(intake->contention, intake->store);
  g_clear_pointer(&intake->spaces, parspan_spaces_free);
}

void parspan_intake_tell_time(ParspanIntake *intake) {
  uint64_t ticks = 0;
  uint64_t ns = 0;
  parspan_arch_anchor(&ticks, &ns);
  intake->ns_per_tick =
      (double)(ns - intake->first_ns) / (double)MAX(ticks - intake->first_ticks, 1);
}

static bool is_spinning(const ParspanIntake *intake, const ParspanTrace *trace) {
  for (size_t i = 0; i < trace->count; i++) {
    ParspanFrame *frame = trace->frames[i];
    if (frame->binary->role > PARSPAN_ROLE_SYSTEM)
      continue;
    ParspanTeamCode *code = frame->was_innermost ? NULL : parspan_binary_code(frame->binary);
    frame->was_innermost = true;
    if (code && (frame->spins = parspan_team_code_spins(code, frame->offset)))
      parspan_store_spin(intake->store, frame);
    return frame->spins;
  }
  return false;
}

/* Returns false if the thread is in the runtime, or in what that has called. */
static bool find_state(const ParspanSnapshot *snapshot, const ParspanWalk *walk,
                       ParspanThreadState *state) {
  size_t first = 0;
  while (first < walk->count && walk->at[first].frame->binary->only_computes)
    first++;
  size_t caller = first;
  while (caller < walk->count && walk->at[caller].frame->binary->role == PARSPAN_ROLE_LANGUAGE)
    caller++;
  if (first == walk->count ||
      (caller < walk->count && walk->at[caller].frame->binary->role == PARSPAN_ROLE_RUNTIME &&
       !(caller > 0 && parspan_frame_calls_body(walk->at[caller].frame))))
    return false;
  const ParspanRegisters *registers = &walk->at[first].registers;
  uint64_t pointer = registers->values[PARSPAN_REGISTER_SP];
  size_t depth =
      MIN(pointer - snapshot->registers.values[PARSPAN_REGISTER_SP], snapshot->stack_size);
  *state = (ParspanThreadState){.frame = {.registers = registers,
                                          .stack = snapshot->stack + depth,
                                          .stack_address = pointer,
                                          .stack_size = snapshot->stack_size - depth},
                                .has_returned = first > 0};
  return true;
}

static uint64_t find_previous(ParspanFrame *leaf, uint64_t address) {
  ParspanTeamCode *code = leaf->was_leaf ? NULL : parspan_binary_any_code(leaf->binary);
  uint64_t previous = code ? parspan_team_code_find_previous(code, leaf->offset) : 0;
  if (previous && llabs((int64_t)(leaf->offset - previous)) < INT16_MAX)
    leaf->previous = (int16_t)(leaf->offset - previous);
  leaf->was_leaf = true;
  return leaf->previous ? address - (uint64_t)leaf->previous : 0;
}

static void list_pages(const ParspanGlance *glance, uint64_t stack_address, uint32_t *pages) {
  uint32_t all[PARSPAN_MOST_TOUCHES];
  uint32_t count = 0;
  for (const ParspanTouch *touch = glance->touches; touch < glance->touches + glance->n_touches;
       touch++) {
    uint64_t page = touch->line / (PARSPAN_PAGE_BYTES / PARSPAN_LINE_BYTES);
    bool is_new = (uint32_t)page && page - stack_address / PARSPAN_PAGE_BYTES + NEAR_STACK_PAGES >
                                        2 * NEAR_STACK_PAGES;
    for (uint32_t i = 0; i < count; i++)
      is_new &= all[i] != (uint32_t)page;
    if (is_new)
      all[count++] = (uint32_t)page;
  }
  qsort(all, count, sizeof *all, parspan_ascending_u32);
  uint32_t kept = MIN(count, PARSPAN_GLIMPSED_PAGES);
  for (uint32_t i = 0; i < kept; i++) /* evenly, from a start that varies */
    pages[i] = all[(i * count + all[0] % count) / kept];
}

void parspan_intake_sample(ParspanIntake *intake, ParspanMoment moment,
                           const ParspanSnapshot *snapshot) {
  static ParspanWalk walk;
  ParspanSpace *space = parspan_spaces_get(intake->spaces, moment.pid);
  ParspanTrace trace;
  parspan_unwind(space, snapshot, &walk);
  parspan_walk_shorten(&walk, &trace);
  /* A sample lands just after the instruction that took the time, which may be another line's. */
  uint64_t previous =
      snapshot->mode == PARSPAN_MODE_USER &&
              trace.frames[0]->binary->role != PARSPAN_ROLE_RUNTIME &&
              !trace.frames[0]->binary->only_computes
          ? find_previous(trace.frames[0], snapshot->registers.values[PARSPAN_REGISTER_IP])
          : 0;
  trace.frames[0] =
      (previous ? parspan_space_find_known(space, previous) : NULL) ?: trace.frames[0];
  ParspanReading reading = parspan_activity_read(space, snapshot, &walk);
  ParspanSighting sighting = {
      .moment = moment,
      .ns = (uint64_t)((double)(moment.ticks - intake->first_ticks) * intake->ns_per_tick),
      .sample = parspan_store_describe(intake->store, &trace, snapshot->mode, &reading),
      .is_in_kernel = snapshot->mode != PARSPAN_MODE_USER,
      .outermost = trace.frames[trace.count - 1]};
  if (!sighting.sample.stack)
    return;
  if (is_spinning(intake, &trace)) /* waiting says nothing of what an iteration costs */
    sighting.sample.activities[0].left = sighting.sample.activities[1].left = 0;
  ParspanEmulator *emulator = parspan_space_emulator(space);
  ParspanThreadState state;
  bool has_state =
      emulator && snapshot->mode != PARSPAN_MODE_SYSTEM_CALL && find_state(snapshot, &walk, &state);
  sighting.state = has_state && !sighting.is_in_kernel ? &state : NULL;
  if (has_state && intake->glances < FIRST_GLANCES + sighting.ns / NS_TO_A_GLANCE) {
    ParspanGlance glance;
    intake->glances++;
    parspan_emulator_glance(emulator, &state, state.has_returned ? 0 : previous, &glance);
    list_pages(&glance, state.frame.stack_address, sighting.sample.glimpse.pages);
    if (sighting.state)
      parspan_contention_add(intake->contention, space, &sighting, &glance);
  }
  parspan_windows_add(intake->windows, &sighting);
}
