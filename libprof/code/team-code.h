/* What a thread of a team is doing, from its machine code and a sample's registers: a share of a
 * loop, code that only it runs, or code that all threads repeat. */
#pragma once

#include "code/text.h"
#include "format/records.h"
#include "format/registers.h"

typedef struct ParspanTeamCode ParspanTeamCode;

/* A loop, or code for one thread. Its address is that of the loop's test, or of the code's start.
 */
typedef struct {
  ParspanFoundKind kind;
  uint32_t flags;
  uint64_t address;
} ParspanFoundCode;

/* A frame's registers, and the sample's copy of the stack. */
typedef struct {
  const ParspanRegisters *registers;
  const uint8_t *stack;
  uint64_t stack_address;
  size_t stack_size;
  /* Reads a word of the stack beyond the copy. It may be NULL. */
  bool (*read_beyond)(const void *data, uint64_t address, uint64_t *word);
  const void *data;
} ParspanFrameValues;

/* One instruction, as it is reached with some arguments. */
typedef struct {
  ParspanFoundCode found; /* that it belongs to; its kind is 0 if none */
  bool is_alike;          /* all threads get here, with the same data */
  bool is_looping;        /* between two barriers */
  bool asks_team;         /* its function divides work */
  uint32_t arguments;     /* for the function that it calls */
} ParspanCodeSpot;

/* `text` must outlive it. NULL on a processor whose code is not understood. */
ParspanTeamCode *parspan_team_code_new(const ParspanText *text);
void parspan_team_code_free(ParspanTeamCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTeamCode, parspan_team_code_free)

/* `arguments` are those of the caller's spot, or 0. A caller's address is within its call. The spot
 * is never NULL, and holds as long as `code`. */
const ParspanCodeSpot *parspan_team_code_look(ParspanTeamCode *code, uint64_t address,
                                              uint32_t arguments, bool is_caller);
/* How far a thread at this spot has got in its loop. It leaves `doing` at 0. */
ParspanActivity parspan_code_spot_read(const ParspanCodeSpot *spot,
                                       const ParspanFrameValues *frame);
/* The jump by which the function at `start` hands over to the one that has `address`, or to an
 * import if that is 0. Gives `start` if the function has `address` itself, and otherwise 0. */
uint64_t parspan_team_code_find_tail_call(ParspanTeamCode *code, uint64_t start, uint64_t address);
/* Whether the instruction is in a loop that only waits for memory to change. */
bool parspan_team_code_spins(ParspanTeamCode *code, uint64_t address);
/* Whether the call over `address` goes to a function that was passed in, and not to a named one. */
bool parspan_team_code_calls_back(ParspanTeamCode *code, uint64_t address);
/* The instruction that a thread at `address` has just waited for, or 0 if that is not sure. */
uint64_t parspan_team_code_find_previous(ParspanTeamCode *code, uint64_t address);
