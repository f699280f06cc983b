/* Runs a thread's integer instructions on from a sample, to see which memory it touches. The thread
 * itself is not stopped, so all but its registers and the top of its stack is read a little late.
 */
#pragma once

#include "code/team-code.h"

#define PARSPAN_MOST_TOUCHES 48U

typedef struct ParspanEmulator ParspanEmulator;

typedef enum {
  PARSPAN_CODE_FOLLOWED,
  PARSPAN_CODE_SKIPPED, /* a call of it only computes */
  PARSPAN_CODE_ENDS,    /* the emulation stops there */
} ParspanCodeUse;

typedef struct {
  bool (*read)(void *data, uint64_t address, void *bytes, size_t size);
  ParspanCodeUse (*use_of)(void *data, uint64_t address);
  void *data;
} ParspanProcessView;

typedef struct {
  ParspanFrameValues frame;
  bool has_returned; /* from a call that is skipped, so that the scratch registers are lost */
} ParspanThreadState;

/* The masks have a bit for each byte of the line. */
typedef struct {
  uint64_t line;
  uint64_t read;
  uint64_t written;
  bool is_atomic;
} ParspanTouch;

/* What a thread touches in its next few hundred instructions, apart from its own frames. */
typedef struct {
  ParspanTouch stalled; /* by the instruction that it waited for; all 0 if that is not known */
  uint64_t loop;        /* where it first branches back to, or 0 */
  uint32_t n_touches;
  ParspanTouch touches[PARSPAN_MOST_TOUCHES];
} ParspanGlance;

/* It keeps what it has decoded, so it serves one process until that one's code changes. NULL on a
 * processor whose code is not understood. */
ParspanEmulator *parspan_emulator_new(ParspanProcessView process);
void parspan_emulator_free(ParspanEmulator *emulator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanEmulator, parspan_emulator_free)

/* `previous` is the address of the instruction that ran last, or 0. */
void parspan_emulator_glance(ParspanEmulator *emulator, const ParspanThreadState *state,
                             uint64_t previous, ParspanGlance *glance);
/* `to` may be NULL. It gives up after about `most_ns` of its own time. */
ParspanWindow parspan_emulator_watch(ParspanEmulator *emulator, const ParspanThreadState *from,
                                     const ParspanThreadState *to, uint64_t most_ns);
