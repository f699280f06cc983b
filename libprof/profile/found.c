#include "profile/found.h"

#include <string.h>

#define UNNAMED_FIELDS 7

size_t parspan_found_to_fields(const ParspanFoundSite *site, ParspanField *fields) {
  size_t size;
  const void *id = g_bytes_get_data(site->module.build_id, &size);
  ParspanField all[PARSPAN_FOUND_FIELDS] = {PARSPAN_NUMBER(site->number),
                                            PARSPAN_NUMBER(site->kind),
                                            PARSPAN_NUMBER(site->flags),
                                            PARSPAN_NUMBER(site->offset),
                                            parspan_field_text(site->module.path),
                                            parspan_field_bytes(id, size),
                                            PARSPAN_NUMBER(site->module.modified_s),
                                            parspan_field_text(site->name.file),
                                            PARSPAN_NUMBER(site->name.line),
                                            parspan_field_text(site->name.function),
                                            PARSPAN_NUMBER(0)};
  memcpy(fields, all, sizeof all);
  return site->named ? PARSPAN_FOUND_FIELDS : UNNAMED_FIELDS;
}

GByteArray *parspan_records_append_found(GByteArray *records, const ParspanFoundSite *site) {
  ParspanField fields[PARSPAN_FOUND_FIELDS];
  parspan_records_append(records, PARSPAN_RECORD_FOUND, fields,
                         parspan_found_to_fields(site, fields));
  return records;
}

GByteArray *parspan_records_append_all_found(GByteArray *records, const ParspanPart *part) {
  for (guint i = 0; i < part->found->len; i++)
    parspan_records_append_found(records, &g_array_index(part->found, ParspanFoundSite, i));
  return records;
}

void parspan_part_read_found(ParspanPart *part, ParspanCursor *fields) {
  ParspanFoundSite site = {.number = parspan_cursor_small(fields), .after = part->sites->len};
  uint32_t kind = parspan_cursor_small(fields);
  void *key = GUINT_TO_POINTER(site.number);
  guint known = GPOINTER_TO_UINT(g_hash_table_lookup(part->found_indices, key));
  if (site.number < PARSPAN_FIRST_FOUND || site.number > UINT16_MAX ||
      (kind != PARSPAN_FOUND_LOOP && kind != PARSPAN_FOUND_SOLO) ||
      (known && g_array_index(part->found, ParspanFoundSite, known - 1).named))
    return;
  site.kind = (ParspanFoundKind)kind;
  site.flags = parspan_cursor_small(fields);
  site.offset = parspan_cursor_number(fields);
  site.module = parspan_cursor_module(fields);
  if (known || !site.module.path)
    parspan_recorded_module_clear(&site.module);
  else
    g_hash_table_insert(part->found_indices, key,
                        GUINT_TO_POINTER(known = g_array_append_val(part->found, site)->len));
  if (known && fields->at < fields->end) {
    g_array_index(part->found, ParspanFoundSite, known - 1).name = parspan_cursor_name(fields);
    g_array_index(part->found, ParspanFoundSite, known - 1).named = true;
  }
}
