/* Members of JSON documents, on top of JSON-GLib's builder. */
#pragma once

#include "render/document.h"

#include <json-glib/json-glib.h>

/* The most that a page holds of one list. */
#define PARSPAN_PAGE_ROWS 1024U

static inline JsonBuilder *parspan_json_begin(void) {
  return json_builder_begin_object(json_builder_new());
}

/* Closes the object, frees the builder and gives the text. */
char *parspan_json_end(JsonBuilder *json, bool is_indented);

/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void parspan_json_text(JsonBuilder *json, const char *key, const char *text);
void parspan_json_count(JsonBuilder *json, const char *key, uint64_t count);
void parspan_json_ratio(JsonBuilder *json, const char *key, double ratio);
void parspan_json_flag(JsonBuilder *json, const char *key, bool flag);
void parspan_json_begin_list(JsonBuilder *json, const char *key);
/* What the page has of a document. The lists at its top are cut to what a page can show, which its
 * warnings then say. */
void parspan_json_embed(JsonBuilder *json, const char *key, const ParspanDocument *document);
