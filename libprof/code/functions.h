/* A module's functions, each decoded once, and what calling them can do. */
#pragma once

#include "code/flow.h"

typedef struct ParspanFunctions ParspanFunctions;

/* With all that the function calls in turn. */
typedef struct {
  uint16_t writes;  /* of the scratch registers */
  bool tells_apart; /* two threads that call it alike may get different answers */
  bool has_barrier;
} ParspanCallEffect;

/* `text` must outlive it. */
ParspanFunctions *parspan_functions_new(const ParspanText *text);
void parspan_functions_free(ParspanFunctions *functions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanFunctions, parspan_functions_free)

/* The function that has `address`, or NULL. */
ParspanFlow *parspan_functions_find(ParspanFunctions *functions, uint64_t address);
/* For a node that is a call. */
ParspanCallEffect parspan_functions_call(ParspanFunctions *functions, const ParspanFlowNode *node);
