#include "profile/pragmas.h"

#include <string.h>

#define SENTINEL "^\\s*(#\\s*pragma\\s+omp|_Pragma\\s*\\(\\s*\"omp|[!c*]\\$omp)\\s+(?!end)"
/* How far below its directive a loop's own line or a block's first statement may be. */
#define LINES_BELOW 6U
#define FUNCTION_END "^(}|\\s*end\\s*(subroutine|function|program)\\b)"

static bool matches(const char *pattern, const char *text) {
  return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The directive that starts at `*index`, with its continuation lines, or NULL. Moves past it. */
static char *read_directive(char *const *lines, guint *index) {
  const char *first = lines[(*index)++];
  if (!strcasestr(first, "omp") || !matches(SENTINEL, first))
    return NULL;
  GString *text = g_string_new(first);
  while (lines[*index] && matches("[\\\\&]\\s*$", lines[*index - 1]))
    g_string_append(text, lines[(*index)++]);
  return g_string_free(text, FALSE);
}

static bool is_of_kind(const char *directive, ParspanSiteKind kind) {
  static const char *const words[PARSPAN_N_SITE_KINDS] = {
      [PARSPAN_SITE_PARALLEL] = "\\bparallel\\b",
      [PARSPAN_SITE_TASK] = "\\btask\\b",
      [PARSPAN_SITE_SINGLE] = "\\b(single|workshare)\\b",
      [PARSPAN_SITE_MASKED] = "\\b(master|masked)\\b",
      [PARSPAN_SITE_LOOP] = "\\b(for|do|loop|distribute)\\b",
      [PARSPAN_SITE_SECTIONS] = "\\bsections\\b",
      [PARSPAN_SITE_TASKLOOP] = "\\btaskloop\\b",
      [PARSPAN_SITE_TEAMS] = "\\bteams\\b",
  };
  return directive && words[kind] && matches(words[kind], directive);
}

bool parspan_pragma_is_at(char *const *lines, uint32_t line, ParspanSiteKind kind) {
  guint index = line - 1;
  g_autofree char *directive =
      index < g_strv_length((char **)lines) ? read_directive(lines, &index) : NULL;
  return is_of_kind(directive, kind);
}

/* gcc's other loops call nothing, so they are never the site that is looked for. */
static bool calls_runtime(const char *directive, ParspanSiteKind kind) {
  return is_of_kind(directive, kind) &&
         (kind != PARSPAN_SITE_LOOP ||
          matches("\\b(dynamic|guided|runtime|ordered)\\b", directive));
}

uint32_t parspan_pragma_find_below(char *const *lines, uint32_t line, ParspanSiteKind kind,
                                   bool *is_alone) {
  uint32_t found = 0;
  *is_alone = true;
  for (guint index = 0; lines[index];) {
    uint32_t start = index + 1;
    if (start >= line && matches(FUNCTION_END, lines[index]))
      break;
    g_autofree char *directive = read_directive(lines, &index);
    if (start > line && is_of_kind(directive, PARSPAN_SITE_PARALLEL))
      break;
    uint32_t last = index + (kind == PARSPAN_SITE_LOOP); /* with the loop's own line */
    if (last >= line && calls_runtime(directive, kind)) {
      *is_alone = !found;
      found = found ? found : start;
    }
  }
  return found;
}

uint32_t parspan_pragma_find_above(char *const *lines, uint32_t line, ParspanSiteKind kind) {
  uint32_t found = 0;
  for (guint index = 0; lines[index] && index < line;) {
    uint32_t start = index + 1;
    bool ends_function = start < line && matches(FUNCTION_END, lines[index]);
    g_autofree char *directive = read_directive(lines, &index);
    if (calls_runtime(directive, kind))
      found = start;
    else if (ends_function)
      found = 0;
  }
  return found;
}

uint32_t parspan_pragma_find_silent(char *const *lines, uint32_t line, ParspanSiteKind kind) {
  uint32_t found = 0;
  for (guint index = 0; lines[index] && index < line;) {
    uint32_t start = index + 1;
    g_autofree char *directive = read_directive(lines, &index);
    if (!directive || matches("\\b(simd|atomic|flush)\\b", directive) > is_of_kind(directive, kind))
      continue;
    bool is_silent = is_of_kind(directive, kind) &&
                     (kind != PARSPAN_SITE_LOOP || !calls_runtime(directive, kind));
    found = is_silent && line <= index + LINES_BELOW ? start : 0;
  }
  return found;
}
