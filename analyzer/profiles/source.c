/* A report is sent to others, and a profile may name any file. So only sources are read. */
#include "profiles/source.h"

#include <glib/gstdio.h>
#include <string.h>

#define MOST_FILE_BYTES (16 << 20)
#define MOST_COLUMNS 200
#define TAB_COLUMNS 8

#define CONSTRUCT                                                                                  \
  "(pragma\\s+|\\$)omp\\s|parallel_|execution::par|task_group|try_put|wait_for_all|"               \
  "pthread_create|std::(j?thread|async)\\b(?!::)"
#define LOOP_DIRECTIVE                                                                             \
  "^\\s*(#\\s*pragma\\s+|!\\$)omp\\s+(?!end)([a-z]+\\s+)*(for|do|loop|taskloop|distribute)\\b"
#define LAMBDA "(^|[(,={]|return)\\s*\\[([^][]*\\]\\s*[({<]|[&=]\\]$)"
#define ALGORITHM "\\bstd::(ranges::)?\\w+\\s*\\("

static bool matches(const char *pattern, const char *text) {
  return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static const char *read_text(const ParspanPart *part, const char *path, char **text) {
  GStatBuf source;
  GStatBuf profile;
  if (!path || !matches("\\.([ch](c|h|pp|xx|\\+\\+)?|[it]pp|inl|tcc|f(or|pp|\\d\\d)?)$", path))
    return "It is not shown, since its name is not that of C, C++ or Fortran source.";
  if (g_stat(path, &source) != 0 || !S_ISREG(source.st_mode) || source.st_size > MOST_FILE_BYTES)
    return "It was not on the machine that made this page, or is over 16 MiB.";
  if (g_stat(part->path, &profile) == 0 && source.st_mtime > profile.st_mtime)
    return "It has changed since the run, so its lines would not match.";
  return g_file_get_contents(path, text, NULL, NULL) ? NULL : "It could not be read.";
}

GStrv parspan_source_read(const ParspanPart *part, const char *path, const char **problem) {
  g_autofree char *text = NULL;
  const char *fault = read_text(part, path, &text);
  if (problem)
    *problem = fault;
  GStrv lines = fault ? NULL : g_strsplit(text, "\n", -1);
  for (char **line = lines; line && *line; line++)
    (*line)[strnlen(g_strchomp(*line), MOST_COLUMNS)] = '\0';
  return lines;
}

char *parspan_source_line(const ParspanPart *part, const char *path, uint32_t line) {
  g_auto(GStrv) lines = line ? parspan_source_read(part, path, NULL) : NULL;
  return lines && line <= g_strv_length(lines)
             ? g_strdelimit(g_strdup(g_strchug(lines[line - 1])), "\t", ' ')
             : NULL;
}

/* SIZE_MAX for a line that says nothing of the nesting. */
static size_t indentation_of(const char *line) {
  size_t columns = 0;
  for (; *line == ' ' || *line == '\t'; line++)
    columns += *line == '\t' ? TAB_COLUMNS : 1;
  return !*line || strchr("#!/*{", *line) ? SIZE_MAX : columns;
}

uint32_t parspan_source_end_of_loop(char *const *lines, uint32_t loop) {
  uint32_t last = loop;
  while (lines[last] && indentation_of(lines[last]) > indentation_of(lines[loop - 1]))
    last++;
  return last;
}

/* A directive has no indentation of its own, and belongs with the code after it. That may be the
 * line that closes the loop. */
static bool holds_construct(char *const *lines, const bool *constructs, uint32_t loop) {
  uint32_t end = parspan_source_end_of_loop(lines, loop);
  bool has_met = false;
  for (uint32_t i = loop - 1; i < end; i++) {
    has_met |= (constructs && constructs[i]) || (i >= loop && matches(CONSTRUCT, lines[i]));
    if (has_met && indentation_of(lines[i]) != SIZE_MAX)
      return true;
  }
  return has_met && lines[end] && indentation_of(lines[end]) == indentation_of(lines[loop - 1]) &&
         matches("^[\\s\\d]*(}|end\\s*do\\b|continue\\b)", lines[end]);
}

static bool is_shared_out(char *const *lines, uint32_t loop) {
  for (uint32_t i = loop - 1; i > 0 && indentation_of(lines[i - 1]) == SIZE_MAX; i--)
    if (matches(LOOP_DIRECTIVE, lines[i - 1]))
      return true;
  return false;
}

/* The line that opens the block around `line`, or 0. It goes by the indentation. */
static uint32_t find_outer(char *const *lines, uint32_t line) {
  size_t inner = indentation_of(lines[line - 1]);
  while (--line > 0 && indentation_of(lines[line - 1]) >= inner)
    ;
  return line;
}

static bool has_line(char *const *lines, uint32_t line) {
  return line && line <= g_strv_length((char **)lines);
}

uint32_t parspan_source_find_lambda(char *const *lines, uint32_t line, bool is_of_task) {
  if (!has_line(lines, line))
    return 0;
  if (is_of_task && matches(LAMBDA, lines[line - 1]) && !matches(ALGORITHM, lines[line - 1]))
    return line;
  while ((line = find_outer(lines, line)) && !matches(LAMBDA, lines[line - 1]))
    ;
  return line;
}

uint32_t parspan_source_find_loop(char *const *lines, const bool *constructs, uint32_t line,
                                  bool is_of_task) {
  uint32_t lambda = parspan_source_find_lambda(lines, line, is_of_task);
  uint32_t found = 0;
  for (uint32_t i = has_line(lines, line) ? line : 0; i > lambda; i = find_outer(lines, i)) {
    if (!matches("^[\\s\\d]*(\\w+\\s*:\\s*)?(for|while|do)\\b", lines[i - 1]))
      continue;
    if (holds_construct(lines, constructs, i) || is_shared_out(lines, i))
      break;
    found = i;
  }
  return found;
}

bool parspan_source_is_fortran_io(const char *path, const char *line) {
  return line && matches("\\.f(or|pp|\\d\\d)?$", path) &&
         matches("^\\d*\\s*(if\\s*\\(.*\\)\\s*)?((read|write)\\s*\\(|(read|print)\\s*[*'\"\\d])",
                 line);
}
