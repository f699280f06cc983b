#include "render/json.h"

#include "render/item.h"

#include <string.h>

static void add_text(JsonBuilder *json, const char *text) {
  g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
  /* JSON-GLib 1.6 writes this one control character unescaped. */
  if (valid)
    json_builder_add_string_value(json, g_strdelimit(valid, "\x1f", '?'));
  else
    json_builder_add_null_value(json);
}

char *parspan_json_end(JsonBuilder *json, bool is_indented) {
  g_autoptr(JsonNode) root = json_builder_get_root(json_builder_end_object(json));
  g_object_unref(json);
  return json_to_string(root, is_indented);
}

void parspan_json_text(JsonBuilder *json, const char *key, const char *text) {
  add_text(json_builder_set_member_name(json, key), text);
}

void parspan_json_count(JsonBuilder *json, const char *key, uint64_t count) {
  json_builder_add_int_value(json_builder_set_member_name(json, key),
                             (gint64)MIN(count, INT64_MAX));
}

/* JSON-GLib 1.6 adds ".0" to a number with no point, even after an exponent: "3e-09.0". The next
 * double has a point. */
static void add_ratio(JsonBuilder *json, double ratio) {
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  g_ascii_dtostr(text, sizeof text, ratio);
  bool is_bare = strchr(text, 'e') && !strchr(text, '.');
  json_builder_add_double_value(json, is_bare ? nextafter(ratio, 2 * ratio) : ratio);
}

void parspan_json_ratio(JsonBuilder *json, const char *key, double ratio) {
  add_ratio(json_builder_set_member_name(json, key), ratio);
}

void parspan_json_flag(JsonBuilder *json, const char *key, bool flag) {
  json_builder_add_boolean_value(json_builder_set_member_name(json, key), flag);
}

void parspan_json_begin_list(JsonBuilder *json, const char *key) {
  json_builder_begin_array(json_builder_set_member_name(json, key));
}

static void cut_list(JsonObject *document, const char *key, JsonNode *node, void *unused) {
  guint count = JSON_NODE_HOLDS_ARRAY(node) ? json_array_get_length(json_node_get_array(node)) : 0;
  if (count <= PARSPAN_PAGE_ROWS || strcmp(key, "map") == 0)
    return;
  g_autofree char *warning = g_strdup_printf(
      "The page has the first %u of %u %s. --format json has all.", PARSPAN_PAGE_ROWS, count, key);
  while (count > PARSPAN_PAGE_ROWS)
    json_array_remove_element(json_node_get_array(node), --count);
  json_array_add_string_element(json_object_get_array_member(document, "warnings"), warning);
}

static void add_cell(JsonBuilder *json, const ParspanItem *cell) {
  if (!parspan_item_is_number(cell) || !isfinite(cell->number))
    add_text(json, cell->text);
  else if (cell->kind == PARSPAN_ITEM_FLAG)
    json_builder_add_boolean_value(json, cell->number != 0);
  else if (cell->kind <= PARSPAN_ITEM_COUNT && fabsl(cell->number) <= INT64_MAX)
    json_builder_add_int_value(json, llroundl(cell->number));
  else
    add_ratio(json, (double)cell->number);
}

// NOLINTNEXTLINE(misc-no-recursion): a verb's code, not its data, sets a document's depth
static JsonBuilder *add_members(JsonBuilder *json, const ParspanItem *item, unsigned format) {
  for (const ParspanItem *member = item->first; member; member = member->next) {
    bool is_object = member->kind == PARSPAN_ITEM_OBJECT;
    bool is_value = member->key || parspan_item_is_list(item);
    if (member->not_in & format || !(is_value || is_object))
      continue;
    if (member->key)
      json_builder_set_member_name(json, member->key);
    if (!is_value)
      add_members(json, member, format);
    else if (is_object)
      json_builder_end_object(add_members(json_builder_begin_object(json), member, format));
    else if (parspan_item_is_list(member))
      json_builder_end_array(add_members(json_builder_begin_array(json), member, format));
    else
      add_cell(json, member);
  }
  return json;
}

void parspan_json_embed(JsonBuilder *json, const char *key, const ParspanDocument *document) {
  g_autoptr(JsonBuilder) inner = add_members(parspan_json_begin(), document, PARSPAN_IN_PAGE);
  JsonNode *root = json_builder_get_root(json_builder_end_object(inner));
  json_object_foreach_member(json_node_get_object(root), cut_list, NULL);
  json_builder_add_value(json_builder_set_member_name(json, key), root);
}

char *parspan_document_to_json(const ParspanDocument *document) {
  g_autofree char *text =
      parspan_json_end(add_members(parspan_json_begin(), document, PARSPAN_IN_JSON), true);
  g_autofree char *escaped = parspan_text_clean(text, PARSPAN_CONTROLS_ESCAPED);
  return g_strconcat(escaped, "\n", NULL);
}
