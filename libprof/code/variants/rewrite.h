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

/* image.c: appends every routine of loop number `index`, and says where each starts. One that
 * cannot be encoded is left out. */
void parspan_image_write(ParspanAssembler *assembler, const ParspanBody *body, uint32_t index,
                         ParspanRoutines *routines);
