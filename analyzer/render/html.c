/* A document as one self-contained page: its JSON, and the script and style that show it. */
#include "render/item.h"
#include "render/json.h"

#include <gio/gio.h>
#include <string.h>

#define FOLDER "/parspan/web/"
#define LAST_SCRIPT "main.js"

/* Generated from web.gresource.xml. */
GResource *web_get_resource(void);

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>parspan</title>\n";

/* The scripts are modules, so that they can be linted. In the page they are one. */
static void append_file(GString *page, const char *name) {
  g_autofree char *path = g_strconcat(FOLDER, name, NULL);
  g_autoptr(GBytes) bytes = g_resource_lookup_data(web_get_resource(), path, 0, NULL);
  g_autoptr(GRegex) linkage = g_regex_new("^(import .*\n|export )", G_REGEX_MULTILINE, 0, NULL);
  g_autofree char *text =
      g_regex_replace_literal(linkage, g_bytes_get_data(bytes, NULL), -1, 0, "", 0, NULL);
  g_string_append(page, text);
}

static void append_scripts(GString *page) {
  g_auto(GStrv) names = g_resource_enumerate_children(web_get_resource(), FOLDER, 0, NULL);
  for (char **name = names; *name; name++)
    if (g_str_has_suffix(*name, ".js") && strcmp(*name, LAST_SCRIPT) != 0)
      append_file(page, *name);
  append_file(page, LAST_SCRIPT);
}

static void add_cell(JsonBuilder *json, const ParspanItem *cell) {
  g_autofree char *words = parspan_item_describe(cell);
  parspan_json_text(json, "text", words);
  if (!parspan_item_is_number(cell) || !isfinite(cell->number))
    return;
  double number = (double)cell->number;
  double whole = cell->kind == PARSPAN_ITEM_SHARE ? 1 : cell->whole;
  parspan_json_ratio(json, "number", number);
  if (whole > 0 || cell->bar > 0)
    parspan_json_ratio(json, "bar", whole > 0 ? number / whole : cell->bar);
  parspan_json_flag(json, "hot", cell->is_hot);
}

/* What web/document.js draws. */
// NOLINTNEXTLINE(misc-no-recursion): a verb's code, not its data, sets a document's depth
static void add_view(JsonBuilder *json, const ParspanItem *item) {
  static const char *const kinds[] = {
      [PARSPAN_ITEM_TEXT] = "text",         [PARSPAN_ITEM_PLACE] = "place",
      [PARSPAN_ITEM_SENTENCE] = "sentence", [PARSPAN_ITEM_VERDICT] = "verdict",
      [PARSPAN_ITEM_LINE] = "line",         [PARSPAN_ITEM_COMMAND] = "command",
      [PARSPAN_ITEM_PICTURE] = "picture",   [PARSPAN_ITEM_OBJECT] = "object",
      [PARSPAN_ITEM_LIST] = "list",         [PARSPAN_ITEM_WARNINGS] = "warnings"};
  parspan_json_text(json_builder_begin_object(json), "kind",
                    parspan_item_is_number(item) ? "number" : kinds[item->kind]);
  parspan_json_text(json, "heading", item->heading);
  if (item->remark)
    parspan_json_text(json, "remark", item->remark);
  add_cell(json, item);
  if (item->kind >= PARSPAN_ITEM_OBJECT) {
    g_autoptr(GPtrArray) members = parspan_item_list_shown(item, PARSPAN_IN_PAGE);
    parspan_json_count(json, "count", members->len);
    parspan_json_begin_list(json, "members");
    for (guint i = 0; i < MIN(members->len, PARSPAN_PAGE_ROWS); i++)
      add_view(json, members->pdata[i]);
    json_builder_end_array(json);
  }
  json_builder_end_object(json);
}

/* With no "<" in it, nothing can end the element that holds it. An escaped control character would
 * still reorder the page. */
static void append_data(GString *page, const ParspanDocument *document) {
  JsonBuilder *json = parspan_json_begin();
  parspan_json_text(json, "verb", strchr(g_get_prgname(), ' ') + 1);
  parspan_json_text(json, "subject", document->text);
  parspan_json_embed(json, "result", document);
  add_view(json_builder_set_member_name(json, "view"), document);
  g_autofree char *text = parspan_json_end(json, false);
  g_autofree char *cleaned = parspan_text_clean(text, PARSPAN_CONTROLS_REPLACED);
  g_auto(GStrv) pieces = g_strsplit(cleaned, "<", -1);
  g_autofree char *escaped = g_strjoinv("\\u003c", pieces);
  g_string_append(page, escaped);
}

char *parspan_document_to_html(const ParspanDocument *document) {
  GString *page = g_string_append(g_string_new(head), "<style>\n");
  append_file(page, "page.css");
  g_string_append(page, "</style>\n<body>\n<noscript>This page draws itself with a script. Allow "
                        "that, or use --format text.</noscript>\n"
                        "<script type=\"application/json\" id=\"data\">");
  append_data(page, document);
  g_string_append(page, "</script>\n<script type=\"module\">\n");
  append_scripts(page);
  return g_string_free(g_string_append(page, "</script>\n</body>\n</html>\n"), FALSE);
}
