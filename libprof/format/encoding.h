/* Varints, and the fields of sized records. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PARSPAN_VARINT_MAX ((size_t)10)
/* Longer text is cut. A record has at most two such fields. */
#define PARSPAN_TEXT_MAX ((size_t)4096)

static inline uint8_t *parspan_varint_put(uint8_t *at, uint64_t value) {
  while (__builtin_expect(value >= 0x80, 0)) {
    *at++ = (uint8_t)(value | 0x80);
    value >>= 7;
  }
  *at++ = (uint8_t)value;
  return at;
}

/* Two bytes in one store. */
static inline uint8_t *parspan_pair_put(uint8_t *at, unsigned first, unsigned second) {
  uint16_t pair = (uint16_t)(first + (second << 8));
  memcpy(at, &pair, sizeof pair);
  return at + sizeof pair;
}

/* Quicker for a value that often has three bytes. It may write to one byte past the end. */
static inline uint8_t *parspan_varint_put_wide(uint8_t *at, uint64_t value) {
  if (__builtin_expect(value - (1U << 14) >= (1U << 21) - (1U << 14), 0))
    return parspan_varint_put(at, value);
  uint32_t bytes = (uint32_t)value;
  bytes += bytes & ~0x7fU;
  bytes += (bytes & ~0x7fffU) + 0x8080;
  memcpy(at, &bytes, sizeof bytes);
  return at + 3;
}

/* Maps small steps in either direction to small numbers. */
static inline uint64_t parspan_zigzag(uint64_t step) {
  return (step << 1) ^ (0 - (step >> 63));
}

static inline uint64_t parspan_unzigzag(uint64_t value) {
  return (value >> 1) ^ (0 - (value & 1));
}

/* Reading past the end gives zeros and sets `overrun`. */
typedef struct {
  const uint8_t *at;
  const uint8_t *end;
  bool overrun;
} ParspanCursor;

static inline uint64_t parspan_cursor_number(ParspanCursor *cursor) {
  if (__builtin_expect(cursor->at < cursor->end && *cursor->at < 0x80, 1))
    return *cursor->at++;
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
    uint8_t byte = *cursor->at++;
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80)
      return value;
  }
  cursor->overrun = true;
  return 0;
}

/* A length and that many bytes. */
static inline ParspanCursor parspan_cursor_bytes(ParspanCursor *cursor) {
  uint64_t length = parspan_cursor_number(cursor);
  if (length > (uint64_t)(cursor->end - cursor->at)) {
    cursor->overrun = true;
    length = 0;
  }
  ParspanCursor bytes = {.at = cursor->at, .end = cursor->at + length, .overrun = false};
  cursor->at += length;
  return bytes;
}

/* A field is bytes where `bytes` is set, and `number` is then their count. */
typedef struct {
  uint64_t number;
  const void *bytes;
} ParspanField;

#define PARSPAN_NUMBER(value) ((ParspanField){(uint64_t)(value), NULL})
#define PARSPAN_FIELDS(...)                                                                        \
  (const ParspanField[]){__VA_ARGS__},                                                             \
      sizeof((const ParspanField[]){__VA_ARGS__}) / sizeof(ParspanField)

ParspanField parspan_field_bytes(const void *bytes, size_t length);
/* NULL is stored as empty text. */
ParspanField parspan_field_text(const char *text);

/* An upper bound on what parspan_record_put() writes. */
size_t parspan_record_room(const ParspanField *fields, size_t count);
uint8_t *parspan_record_put(uint8_t *at, uint8_t tag, const ParspanField *fields, size_t count);
