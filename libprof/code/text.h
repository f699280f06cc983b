/* A module's code, by its ELF addresses. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const uint8_t *(*read)(void *data, uint64_t address, size_t *size); /* NULL outside it */
  uint64_t (*find_start)(void *data, uint64_t address);               /* of a function, or 0 */
  void *data;
  /* The function whose address the loader puts at `address`, or NULL. It may be NULL itself. */
  const char *(*find_import)(void *data, uint64_t address);
} ParspanText;
