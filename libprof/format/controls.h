/* The characters of users' text that are never sent to a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The controls; the bidirectional marks, embeddings, overrides and isolates; and the separators
 * that end a line or a paragraph. The joiners are not among them: some scripts are spelled with
 * those. */
static inline bool parspan_is_control(uint32_t character) {
  return character < ' ' || (character >= 0x7f && character <= 0x9f) || character == 0x061c ||
         character == 0x200e || character == 0x200f ||
         (character >= 0x2028 && character <= 0x202e) ||
         (character >= 0x2066 && character <= 0x206f);
}
