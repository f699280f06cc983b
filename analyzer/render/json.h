/* Members of JSON documents, on top of JSON-GLib's builder. */
#pragma once

#include <json-glib/json-glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The most that a page holds of one list. */
#define PARSPAN_PAGE_ROWS 1024U

/* Opens a document with its `schema` and `warnings`, which may be NULL. */
JsonBuilder *parspan_json_begin(const char *schema, const GPtrArray *warnings);
/* Closes the document, frees the builder and gives the text. */
char *parspan_json_end(JsonBuilder *json);

/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void parspan_json_text(JsonBuilder *json, const char *key, const char *text);
void parspan_json_count(JsonBuilder *json, const char *key, uint64_t count);
void parspan_json_ratio(JsonBuilder *json, const char *key, double ratio);
void parspan_json_flag(JsonBuilder *json, const char *key, bool flag);
void parspan_json_begin_list(JsonBuilder *json, const char *key);
/* Takes the text of a whole document. The lists at its top are cut to what a page can show, which
 * its warnings then say. */
void parspan_json_embed(JsonBuilder *json, const char *key, char *document);
