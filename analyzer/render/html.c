#include "render/html.h"

#include "render/json.h"
#include "render/render.h"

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

/* With no "<" in it, nothing can end the element that holds it. An escaped control character would
 * still reorder the page. */
static void append_data(GString *page, char *document, char *const *command) {
  g_autofree char *subject = command ? parspan_text_command(command) : NULL;
  g_autoptr(JsonBuilder) json = json_builder_begin_object(json_builder_new());
  parspan_json_text(json, "verb", strchr(g_get_prgname(), ' ') + 1);
  if (subject)
    parspan_json_text(json, "subject", subject);
  parspan_json_embed(json, "result", document);
  g_autoptr(JsonNode) root = json_builder_get_root(json_builder_end_object(json));
  g_autofree char *text = json_to_string(root, FALSE);
  g_autofree char *cleaned = parspan_text_clean(text, PARSPAN_CONTROLS_REPLACED);
  g_auto(GStrv) pieces = g_strsplit(cleaned, "<", -1);
  g_autofree char *escaped = g_strjoinv("\\u003c", pieces);
  g_string_append(page, escaped);
}

char *parspan_html_wrap(char *document, char *const *command) {
  GString *page = g_string_append(g_string_new(head), "<style>\n");
  append_file(page, "page.css");
  g_string_append(page, "</style>\n<body>\n<noscript>This page draws itself with a script. Allow "
                        "that, or use --format text.</noscript>\n"
                        "<script type=\"application/json\" id=\"data\">");
  append_data(page, document, command);
  g_string_append(page, "</script>\n<script type=\"module\">\n");
  append_scripts(page);
  return g_string_free(g_string_append(page, "</script>\n</body>\n</html>\n"), FALSE);
}
