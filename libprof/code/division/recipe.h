/* How to get a number back from a sampled frame's registers and stack. */
#pragma once

#include "code/division/trace.h"
#include "code/team-code.h"

#define PARSPAN_MOST_INGREDIENTS 4

typedef struct {
  uint8_t number_of_register;
  bool is_slot; /* at `offset` from that register */
  bool is_narrow;
  int64_t offset;
  int64_t factor;
} ParspanRecipeTerm;

typedef struct {
  bool is_known;
  uint8_t count;
  int64_t constant;
  ParspanRecipeTerm terms[PARSPAN_MOST_INGREDIENTS];
} ParspanRecipe;

/* `lost` has the registers that no longer hold what `state` says. */
ParspanRecipe parspan_recipe_find(ParspanTracer *trace, const ParspanState *state, uint16_t lost,
                                  ParspanValue value);
/* Returns false if it is not known, or needs a slot that cannot be read. */
bool parspan_recipe_follow(const ParspanRecipe *recipe, const ParspanFrameValues *frame,
                           int64_t *number);
