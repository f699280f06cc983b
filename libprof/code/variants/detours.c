/* A detour is a path through a loop that its copies lack. The branch to it becomes an exit: the
 * program takes the detour in its own code, and enters the copy again at the head.
 *
 * One kind has a hazard, such as the call that prints an error. The other is the call that a
 * compiler puts beside a square root for negative numbers, or beside a complex product for NaNs. It
 * is safe, but would cost the variants their spare registers. */
#include "code/variants/body.h"

#include <string.h>

static bool is_fallback(const ParspanInstruction *own) {
  return own->import &&
         (g_str_has_prefix(own->import, "sqrt") || g_str_has_prefix(own->import, "__mul"));
}

/* Keeps those of `is_open` that can be reached from the head, or that can reach it. */
static void narrow(const ParspanBody *body, bool *is_open, bool is_forward) {
  g_autofree bool *is_met = g_new0(bool, body->count);
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (uint32_t n = 0; n < 2 * body->count; n++) {
      uint32_t index = is_forward ? n / 2 : body->count - 1 - n / 2;
      uint32_t next = body->at[index].next[n % 2];
      uint32_t from = is_forward ? index : next;
      uint32_t to = is_forward ? next : index;
      if (next != PARSPAN_NOWHERE && is_open[from] && is_open[to] && !is_met[to] &&
          (is_met[from] || from == body->head))
        has_grown = is_met[to] = true;
    }
  }
  memcpy(is_open, is_met, body->count * sizeof *is_open);
}

/* Returns false if there is no way around the loop without them. */
static bool drop(ParspanBody *body, bool drops_fallbacks) {
  g_autofree bool *is_open = g_new(bool, body->count);
  for (uint32_t i = 0; i < body->count; i++)
    is_open[i] = !body->at[i].hazard && !(drops_fallbacks && is_fallback(&body->at[i]));
  narrow(body, is_open, true);
  narrow(body, is_open, false);
  if (!is_open[body->head])
    return false;
  uint32_t count = 0;
  for (uint32_t i = 0; i < body->count; i++) {
    body->detour = body->detour ? body->detour : body->at[i].hazard;
    if (is_open[i])
      body->at[count++] = body->at[i];
  }
  body->count = count;
  return true;
}

void parspan_body_drop_detours(ParspanBody *body) {
  if (!drop(body, true))
    drop(body, false);
}
