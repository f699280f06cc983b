#include "render/page.h"

#include <string.h>

#define LEAST_ROOM 7U

ParspanPage parspan_page_begin(bool color, bool all_rows) {
  return (ParspanPage){g_string_new(NULL), color ? "\033[1m" : "", color ? "\033[0m" : "",
                       all_rows};
}

char *parspan_page_end(ParspanPage *page) {
  g_autofree char *text = g_string_free(g_steal_pointer(&page->out), FALSE);
  return parspan_text_clean(text, PARSPAN_CONTROLS_REPLACED);
}

void parspan_page_print(ParspanPage *page, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_string_append_vprintf(page->out, format, arguments);
  va_end(arguments);
}

void parspan_page_heading(ParspanPage *page, const char *text) {
  parspan_page_print(page, "\n%s%s%s\n", page->bold, text, page->plain);
}

void parspan_page_paragraph(ParspanPage *page, const char *text) {
  g_string_append_c(page->out, '\n');
  parspan_text_wrap(page->out, "", text);
}

size_t parspan_page_room(const ParspanPage *page) {
  const char *line = memrchr(page->out->str, '\n', page->out->len);
  size_t used = strlen(line ? line + 1 : page->out->str);
  return PARSPAN_COLUMNS - MIN(used, PARSPAN_COLUMNS - LEAST_ROOM);
}

void parspan_page_finish_line(ParspanPage *page, const char *text) {
  g_autofree char *fitted = parspan_text_fit(text, parspan_page_room(page));
  parspan_page_print(page, "%s\n", fitted);
}

void parspan_page_command(ParspanPage *page, const char *command) {
  g_autofree char *printable = parspan_text_printable(command);
  parspan_page_print(page, "  %s\n", printable);
}

void parspan_page_title(ParspanPage *page, const char *lead, char *const *command) {
  g_autofree char *text = parspan_text_command(command);
  parspan_page_print(page, "%s ", lead);
  parspan_page_finish_line(page, text);
}

void parspan_page_more(ParspanPage *page, guint hidden) {
  if (hidden)
    parspan_page_print(page, "  and %u more: --all shows them\n", hidden);
}

void parspan_page_warnings(ParspanPage *page, const GPtrArray *warnings) {
  if (warnings->len)
    parspan_page_heading(page, "Warnings");
  for (guint i = 0; i < warnings->len; i++)
    parspan_text_wrap(page->out, "  - ", warnings->pdata[i]);
}
