/* A function's control flow, an instruction at a time, and the loops in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PARSPAN_NOWHERE UINT32_MAX

/* A module's code, by its ELF addresses. */
typedef struct {
  const uint8_t *(*read)(void *data, uint64_t address, size_t *size); /* NULL outside it */
  uint64_t (*find_start)(void *data, uint64_t address);               /* of a function, or 0 */
  void *data;
} ParspanText;

/* A loop with none inside it. */
typedef struct {
  uint64_t head;
  GArray *addresses; /* uint64_t: of its instructions, rising */
  bool is_patchable; /* nothing can land within a jump that is put at its head */
} ParspanCycle;

typedef struct ParspanFlow ParspanFlow;

ParspanFlow *parspan_flow_new(const ParspanText *text, uint64_t start);
void parspan_flow_free(ParspanFlow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanFlow, parspan_flow_free)

/* The innermost loop that has the instruction over `address`, or NULL. The flow owns it.
 * `*is_looping` tells whether the instruction is in any loop. */
const ParspanCycle *parspan_flow_find(ParspanFlow *flow, uint64_t address, bool *is_looping);
