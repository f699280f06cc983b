#include "render/render.h"

#include <string.h>

void parspan_csv_text(GString *out, const char *text, char end) {
  g_autofree char *valid = parspan_text_clean(text ? text : "", PARSPAN_CONTROLS_REPLACED);
  g_autoptr(GString) cell = g_string_new(valid);
  char first = valid[strspn(valid, " ")];   /* LibreOffice may trim spaces */
  if (first && strchr("=+-@\t\r\n", first)) /* a spreadsheet would take it as a formula */
    g_string_prepend_c(cell, '\'');
  const char *quote = strpbrk(valid, ",;\t\"\r\n") ? "\"" : "";
  g_string_replace(cell, "\"", "\"\"", 0);
  g_string_append_printf(out, "%s%s%s%c", quote, cell->str, quote, end);
}
