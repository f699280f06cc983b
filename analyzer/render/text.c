#include "render/render.h"

#include "format/controls.h"

#include <string.h>

#define ELLIPSIS "..."

static char *clean(const char *text, gunichar least, ParspanControls controls) {
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  GString *cleaned = g_string_sized_new(strlen(valid));
  for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
    gunichar character = g_utf8_get_char(at);
    if (character < least || !parspan_is_control(character))
      g_string_append_unichar(cleaned, character);
    else if (controls == PARSPAN_CONTROLS_ESCAPED)
      g_string_append_printf(cleaned, "\\u%04x", character);
    else
      g_string_append_c(cleaned, '?');
  }
  return g_string_free(cleaned, FALSE);
}

char *parspan_text_printable(const char *text) {
  return clean(text, 0, PARSPAN_CONTROLS_REPLACED);
}

char *parspan_text_clean(const char *text, ParspanControls controls) {
  return clean(text, ' ', controls);
}

static size_t width_at(const char *at) {
  return g_unichar_iswide(g_utf8_get_char(at)) ? 2 : 1;
}

/* The end of the longest start of `text` that fits. */
static const char *advance(const char *text, size_t columns) {
  for (; *text && width_at(text) <= columns; text = g_utf8_next_char(text))
    columns -= width_at(text);
  return text;
}

char *parspan_text_fit(const char *text, size_t columns) {
  g_autofree char *printable = parspan_text_printable(text);
  if (!*advance(printable, columns))
    return g_steal_pointer(&printable);
  size_t half = (columns - strlen(ELLIPSIS)) / 2;
  const char *head_end = advance(printable, half);
  const char *tail = head_end;
  while (*advance(tail, half))
    tail = g_utf8_next_char(tail);
  return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(head_end - printable), printable, tail);
}

size_t parspan_text_width(const char *printable) {
  size_t width = 0;
  for (; *printable; printable = g_utf8_next_char(printable))
    width += width_at(printable);
  return width;
}

void parspan_text_flow(GString *out, size_t column, const char *paragraph) {
  g_autofree char *printable = parspan_text_printable(paragraph);
  for (const char *line = printable; *line;) {
    const char *end = advance(line, PARSPAN_COLUMNS - column);
    const char *space = *end ? g_strrstr_len(line, end - line + 1, " ") : NULL;
    end = space && space > line ? space : end;
    g_string_append_len(out, line, end - line);
    line = end + strspn(end, " ");
    if (*line)
      g_string_append_printf(out, "\n%*s", (int)column, "");
  }
}

char *parspan_text_command(char *const *words) {
  GString *command = g_string_new(NULL);
  for (; words && *words; words++) {
    size_t plain = strspn(*words, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=./:,@%");
    g_autofree char *word = plain && !(*words)[plain] ? g_strdup(*words) : g_shell_quote(*words);
    g_string_append_printf(command, "%s%s", command->len ? " " : "", word);
  }
  return g_string_free(command, FALSE);
}
