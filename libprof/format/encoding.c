#include "format/encoding.h"

#include <string.h>

ParspanField parspan_field_bytes(const void *bytes, size_t length) {
  return (ParspanField){length < PARSPAN_TEXT_MAX ? length : PARSPAN_TEXT_MAX, bytes};
}

ParspanField parspan_field_text(const char *text) {
  return text ? parspan_field_bytes(text, strlen(text)) : PARSPAN_NUMBER(0);
}

static size_t payload_length(const ParspanField *fields, size_t count) {
  size_t length = 0;
  for (size_t i = 0; i < count; i++) {
    uint8_t digits[PARSPAN_VARINT_MAX];
    length += (size_t)(parspan_varint_put(digits, fields[i].number) - digits);
    length += fields[i].bytes ? fields[i].number : 0;
  }
  return length;
}

size_t parspan_record_room(const ParspanField *fields, size_t count) {
  return 1 + PARSPAN_VARINT_MAX + payload_length(fields, count);
}

uint8_t *parspan_record_put(uint8_t *at, uint8_t tag, const ParspanField *fields, size_t count) {
  *at++ = tag;
  at = parspan_varint_put(at, payload_length(fields, count));
  for (size_t i = 0; i < count; i++) {
    at = parspan_varint_put(at, fields[i].number);
    if (fields[i].bytes)
      at = mempcpy(at, fields[i].bytes, fields[i].number);
  }
  return at;
}
