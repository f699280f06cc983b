/* Sized records in memory. A field that a record lacks reads as zero, and extra ones are ignored.
 */
#pragma once

#include "format/encoding.h"
#include "profile/part.h"

/* False at the end of the records, or with `overrun` set at one that is not whole and sized. */
static inline bool parspan_records_next(ParspanCursor *records, uint8_t *tag,
                                        ParspanCursor *fields) {
  if (records->at >= records->end)
    return false;
  *tag = *records->at++;
  *fields = parspan_cursor_bytes(records);
  records->overrun |= PARSPAN_TAG_SHAPE(*tag) != PARSPAN_SHAPE_SIZED;
  return !records->overrun;
}

static inline void parspan_records_append(GByteArray *records, uint8_t tag,
                                          const ParspanField *fields, size_t count) {
  guint length = records->len;
  g_byte_array_set_size(records, length + (guint)parspan_record_room(fields, count));
  records->len =
      (guint)(parspan_record_put(records->data + length, tag, fields, count) - records->data);
}

static inline void parspan_records_append_name(GByteArray *records, uint32_t site,
                                               const ParspanSourceName *name) {
  unsigned flags = (name->is_approximate ? PARSPAN_NAME_APPROXIMATE : 0) |
                   (name->is_internal ? PARSPAN_NAME_INTERNAL : 0);
  parspan_records_append(records, PARSPAN_RECORD_NAME,
                         PARSPAN_FIELDS(PARSPAN_NUMBER(site), parspan_field_text(name->file),
                                        PARSPAN_NUMBER(name->line),
                                        parspan_field_text(name->function), PARSPAN_NUMBER(flags)));
}

static inline uint32_t parspan_cursor_small(ParspanCursor *fields) {
  uint64_t number = parspan_cursor_number(fields);
  return (uint32_t)MIN(number, UINT32_MAX);
}

/* NULL if empty. */
static inline char *parspan_cursor_text(ParspanCursor *fields) {
  ParspanCursor bytes = parspan_cursor_bytes(fields);
  return bytes.at < bytes.end ? g_strndup((const char *)bytes.at, (gsize)(bytes.end - bytes.at))
                              : NULL;
}

/* A MODULE record, after its index. */
static inline ParspanRecordedModule parspan_cursor_module(ParspanCursor *fields) {
  ParspanRecordedModule module = {.path = parspan_cursor_text(fields)};
  ParspanCursor id = parspan_cursor_bytes(fields);
  module.build_id = g_bytes_new(id.at, (gsize)(id.end - id.at));
  module.modified_s = parspan_cursor_number(fields);
  return module;
}

/* A NAME record, after its site. */
static inline ParspanSourceName parspan_cursor_name(ParspanCursor *fields) {
  ParspanSourceName name = {.file = parspan_cursor_text(fields)};
  name.line = parspan_cursor_small(fields);
  name.function = parspan_cursor_text(fields);
  uint64_t flags = parspan_cursor_number(fields);
  name.is_approximate = flags & PARSPAN_NAME_APPROXIMATE;
  name.is_internal = flags & PARSPAN_NAME_INTERNAL;
  return name;
}
