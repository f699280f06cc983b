#include "profile/pragmas.h"

#include <string.h>

#define SENTINEL "^\\s*(#\\s*pragma\\s+omp|_Pragma\\s*\\(\\s*\"omp|[!c*]\\$omp)\\s+(?!end)"
/* A line with only a macro such as OMP_FOR(nowait), MY_OMP(for) or PRAGMA(omp for). */
#define MACRO                                                                                      \
  "(?-i)^\\s*(([A-Z\\d]+_)*OMP(_[A-Z\\d]+)*\\s*(\\([^;]*\\))?|[A-Z\\d_]*PRAGMA\\s*\\(\\s*\"?"      \
  "omp\\s[^;]*\\))\\s*(/[/*].*)?$"
/* Comments, strings and the preprocessor's lines, as far as one line shows them. */
#define NOT_CODE "^\\s*(#|\\*\\s).*|//.*|/\\*.*?(\\*/|$)|\"(\\\\.|[^\"])*\"|'\\\\?.'"
#define FUNCTION_END "^(}|\\s*end\\s*(subroutine|function|program)\\b)"

/* Compiling a pattern takes far longer than matching a line. */
static const GRegex *compile(const char *pattern) {
  static GHashTable *compiled;
  if (!compiled)
    compiled = g_hash_table_new(NULL, NULL);
  if (!g_hash_table_contains(compiled, pattern))
    g_hash_table_insert(compiled, (void *)pattern,
                        g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL));
  return g_hash_table_lookup(compiled, pattern);
}

/* Patterns are constants. */
static bool matches(const char *pattern, const char *text) {
  return g_regex_match(compile(pattern), text, 0, NULL);
}

static char *erase(const char *pattern, const char *text) {
  return g_regex_replace_literal(compile(pattern), text, -1, 0, "", 0, NULL);
}

void parspan_pragmas_expand(GStrv lines) {
  for (char **line = lines; *line; line++) {
    if (!strcasestr(*line, "omp") || !matches(MACRO, *line))
      continue;
    g_autofree char *macro = erase("/[/*].*", *line);
    for (char *at = macro; *at && *at != '('; at++)
      if (*at == '_')
        *at = ' ';
    g_autofree char *words = erase("^.*?\\bomp\\b[\\s(\"]*", macro);
    g_free(*line);
    *line = g_strconcat("#pragma omp ", words, NULL);
  }
}

ParspanSourceText *parspan_source_text_new(const char *text) {
  ParspanSourceText *source = g_new(ParspanSourceText, 1);
  source->lines = g_strsplit(text, "\n", -1);
  parspan_pragmas_expand(source->lines);
  source->count = g_strv_length(source->lines);
  return source;
}

void parspan_source_text_free(ParspanSourceText *source) {
  if (source)
    g_strfreev(source->lines);
  g_free(source);
}

static bool is_continued(const char *line) {
  return matches("[\\\\&]\\s*$", line);
}

/* The directive that starts at `*index`, with its continuation lines, or NULL. Moves past it. */
static char *read_directive(char *const *lines, guint *index) {
  const char *first = lines[(*index)++];
  if (!strcasestr(first, "omp") || !matches(SENTINEL, first))
    return NULL;
  GString *text = g_string_new(first);
  while (lines[*index] && is_continued(lines[*index - 1]))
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

bool parspan_pragma_is_at(const ParspanSourceText *source, uint32_t line, ParspanSiteKind kind) {
  guint index = line - 1;
  g_autofree char *directive = index < source->count ? read_directive(source->lines, &index) : NULL;
  return is_of_kind(directive, kind);
}

/* gcc's other loops call nothing, so they are never the site that is looked for. */
static bool calls_runtime(const char *directive, ParspanSiteKind kind) {
  return is_of_kind(directive, kind) &&
         (kind != PARSPAN_SITE_LOOP ||
          matches("\\b(dynamic|guided|runtime|ordered)\\b", directive));
}

uint32_t parspan_pragma_find_below(const ParspanSourceText *source, uint32_t line,
                                   ParspanSiteKind kind, bool *is_alone) {
  uint32_t found = 0;
  *is_alone = true;
  char *const *lines = source->lines;
  guint index = MIN(MAX(line, 2) - 2, source->count); /* a loop's directive ends just above it */
  while (index > 0 && is_continued(lines[index - 1]))
    index--;
  while (lines[index]) {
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

uint32_t parspan_pragma_find_above(const ParspanSourceText *source, uint32_t line,
                                   ParspanSiteKind kind) {
  for (guint start = MIN(line, source->count); start > 0; start--) {
    guint index = start - 1;
    if (start < line && matches(FUNCTION_END, source->lines[index]))
      break;
    g_autofree char *directive = read_directive(source->lines, &index);
    if (calls_runtime(directive, kind))
      return start;
  }
  return 0;
}

/* A statement in C ends at a semicolon or a brace that nothing encloses, unless `else` follows. */
static guint find_end_in_c(char *const *lines, guint index) {
  for (int depth = 0; lines[index]; index++) {
    g_autofree char *code = erase(NOT_CODE, lines[index]);
    for (const char *at = code; *at; at++) {
      depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
      if (depth <= 0 && (*at == ';' || *at == '}') && !strstr(at, "else") &&
          !(lines[index + 1] && matches("^\\s*else\\b", lines[index + 1])))
        return index + 1;
    }
  }
  return index;
}

/* A loop with a label runs on to the next directive or function, as far as this can tell. */
static guint find_end_in_fortran(char *const *lines, guint index, ParspanSiteKind kind) {
  for (int depth = 0; lines[index] && !matches(FUNCTION_END, lines[index]); index++) {
    if (matches("^\\s*[!c*]\\$omp\\s+end\\s*(parallel|do|master|masked)", lines[index]))
      break;
    depth += matches("^\\s*(\\w+\\s*:\\s*)?do\\b(?!\\s*=)", lines[index]);
    if (kind == PARSPAN_SITE_LOOP && matches("^[\\s\\d]*end\\s*do\\b", lines[index]) &&
        --depth <= 0)
      break;
  }
  return index + 1;
}

uint32_t parspan_pragma_find_silent(const ParspanSourceText *source, uint32_t line,
                                    ParspanSiteKind kind, uint32_t first_line) {
  char *const *lines = source->lines;
  for (guint start = MIN(line, source->count); start > 0; start--) {
    guint index = start - 1;
    if (start < line && matches(FUNCTION_END, lines[index]) && *lines[index] != '}')
      break;
    g_autofree char *directive = read_directive(lines, &index);
    bool is_elsewhere = start > first_line && is_of_kind(directive, PARSPAN_SITE_PARALLEL);
    if (is_of_kind(directive, kind) && !is_elsewhere &&
        !(kind == PARSPAN_SITE_LOOP && calls_runtime(directive, kind)) &&
        line <= (matches("^\\s*[#_]", directive) ? find_end_in_c(lines, index)
                                                 : find_end_in_fortran(lines, index, kind)))
      return start;
  }
  return 0;
}
