#include "code/division/recipe.h"

#include "format/registers.h"

#include <string.h>

#define MOST_TRIES 256U

typedef struct {
  ParspanTracer *trace;
  const ParspanState *state;
  uint16_t lost;
  unsigned tries;
  ParspanRecipe recipe;
} Search;

/* A slot is found through a register that points into the same part of the stack. */
static bool locate(const Search *search, uint32_t place, ParspanRecipeTerm *term) {
  const ParspanValues *values = search->trace->values;
  *term = (ParspanRecipeTerm){.number_of_register = (uint8_t)place,
                              .is_slot = place >= PARSPAN_FIRST_SLOT,
                              .is_narrow = search->state->at[place].is_narrow};
  if (!term->is_slot)
    return place < PARSPAN_N_GENERAL && !(search->lost & parspan_general_bit(place));
  ParspanStackSlot slot = search->trace->slots[place];
  for (unsigned i = PARSPAN_RSP; i <= PARSPAN_RBP; i++) {
    ParspanValue value = search->state->at[i].value;
    if (parspan_value_find_base(values, value) == slot.base) {
      term->number_of_register = (uint8_t)i;
      term->offset =
          (int64_t)((uint64_t)slot.offset - (uint64_t)parspan_value_sum(values, value)->constant);
      return true;
    }
  }
  return false;
}

/* Takes the newest symbol out of `rest` with some place that has it, and goes on with what is left.
 */
// NOLINTNEXTLINE(misc-no-recursion): it stops at PARSPAN_MOST_INGREDIENTS
static bool solve(Search *search, ParspanValue rest, unsigned depth) {
  ParspanValues *values = search->trace->values;
  const ParspanSum *sum = parspan_value_sum(values, rest);
  unsigned count = parspan_sum_count(sum);
  if (!count) {
    search->recipe.count = (uint8_t)depth;
    search->recipe.constant = sum->constant;
    return rest;
  }
  for (uint32_t place = 0; depth < PARSPAN_MOST_INGREDIENTS && place < search->trace->n_places &&
                           search->tries < MOST_TRIES;
       place++) {
    ParspanValue held = search->state->at[place].value;
    int64_t wanted = sum->factors[count - 1];
    int64_t factor = parspan_value_find_factor(values, held, sum->symbols[count - 1]);
    ParspanRecipeTerm *term = &search->recipe.terms[depth];
    if (!factor || wanted == INT64_MIN || wanted % factor || !locate(search, place, term))
      continue;
    search->tries++;
    term->factor = wanted / factor;
    if (solve(search, parspan_value_add(values, rest, -term->factor, held), depth + 1))
      return true;
  }
  return false;
}

ParspanRecipe parspan_recipe_find(ParspanTracer *trace, const ParspanState *state, uint16_t lost,
                                  ParspanValue value) {
  Search search = {.trace = trace, .state = state, .lost = lost};
  search.recipe.is_known = solve(&search, value, 0);
  return search.recipe;
}

static bool read_slot(const ParspanFrameValues *frame, uint64_t address, uint64_t *word) {
  uint64_t depth = address - frame->stack_address;
  if (depth >= frame->stack_size || frame->stack_size - depth < sizeof *word)
    return frame->read_beyond && frame->read_beyond(frame->data, address, word);
  memcpy(word, frame->stack + depth, sizeof *word);
  return true;
}

bool parspan_recipe_follow(const ParspanRecipe *recipe, const ParspanFrameValues *frame,
                           int64_t *number) {
  static const uint8_t indices[] = {PARSPAN_REGISTERS_BY_ENCODING};
  uint64_t sum = (uint64_t)recipe->constant;
  bool is_narrow = false;
  for (unsigned i = 0; recipe->is_known && i < recipe->count; i++) {
    const ParspanRecipeTerm *term = &recipe->terms[i];
    uint64_t value = frame->registers->values[indices[term->number_of_register]];
    if (term->is_slot && !read_slot(frame, value + (uint64_t)term->offset, &value))
      return false;
    is_narrow |= term->is_narrow;
    sum += (uint64_t)term->factor * value;
  }
  *number = is_narrow ? (int32_t)sum : (int64_t)sum;
  return recipe->is_known;
}
