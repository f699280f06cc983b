/* What each variant makes of a loop's instructions. */
#pragma once

#include "code/variants/assembler.h"

/* What a function may use below its stack pointer. */
#define PARSPAN_RED_ZONE 128

/* Whether it would differ from the reference in what it is named for. */
bool parspan_variant_applies(const ParspanBody *body, ParspanVariant variant);
/* Before the loop, at the start of each iteration, and for each instruction but the branches. */
void parspan_rewrite_prologue(ParspanAssembler *assembler, const ParspanBody *body,
                              ParspanVariant variant);
void parspan_rewrite_head(ParspanAssembler *assembler, const ParspanBody *body,
                          ParspanVariant variant);
void parspan_rewrite(ParspanAssembler *assembler, const ParspanBody *body, ParspanVariant variant,
                     const ParspanInstruction *instruction);

/* tape.c. The register that points at the iteration's row, or 0 if it has none of its own. */
ParspanRegisterSet parspan_tape_find_register(const ParspanBody *body);
/* Before the loop, and at the start of each iteration. */
void parspan_tape_start(ParspanAssembler *assembler, const ParspanBody *body);
void parspan_tape_advance(ParspanAssembler *assembler, const ParspanBody *body);
/* Before a taped branch. Returns the branch that is to follow. */
ZydisMnemonic parspan_tape_decide(ParspanAssembler *assembler, const ParspanBody *body,
                                  const ParspanInstruction *branch, bool is_writing);
/* After any other taped instruction. */
void parspan_tape_move_result(ParspanAssembler *assembler, const ParspanBody *body,
                              const ParspanInstruction *own, bool is_writing);

/* image.c: appends every routine of loop number `index`, and says where each starts. One that
 * cannot be encoded is left out. */
void parspan_image_write(ParspanAssembler *assembler, const ParspanBody *body, uint32_t index,
                         ParspanRoutines *routines);
