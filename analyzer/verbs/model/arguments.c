#include "verbs/model/arguments.h"

#include "command/recording.h"

#include <math.h>
#include <string.h>

#define LEAST_VALUES 4U
#define MOST_VALUES 64U
/* Powers of any value must stay finite. */
#define LEAST_VALUE 1e-12
#define MOST_VALUE 1e15
#define NAME "[A-Za-z_][A-Za-z0-9_]*"
#define SEPARATORS ",; \t\r\n"

/* Without `--`, the word after a list may be the program or the folder. */
GStrv parspan_arguments_mend(char **argv) {
  bool has_dashes = g_strv_contains((const char *const *)argv, "--");
  GPtrArray *words = g_ptr_array_new();
  while (*argv && strcmp(*argv, "--") != 0) {
    bool is_list = g_regex_match_simple("^--(param|at|threads)(=|$)", *argv, G_REGEX_RAW, 0);
    g_autoptr(GString) word = g_string_new(*argv++);
    if (is_list && *argv && !strchr(word->str, '='))
      g_string_append_printf(word, "=%s", *argv++);
    while (is_list && *argv && **argv != '-' && (has_dashes || strchr(*argv, '=')))
      g_string_append_printf(word, " %s", *argv++);
    g_ptr_array_add(words, g_strdup(word->str));
  }
  while (*argv)
    g_ptr_array_add(words, g_strdup(*argv++));
  g_ptr_array_add(words, NULL);
  return (GStrv)g_ptr_array_free(words, FALSE);
}

static gboolean parse_value(const char *name, const char *word, double *value, GError **error) {
  if (!parspan_number_parse(word, value))
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "%s takes numbers, and \"%s\" is not one.",
                        name, word);
  if (strcmp(name, PARSPAN_THREADS_PARAMETER) == 0 &&
      (*value != floor(*value) || *value < 1 || *value > PARSPAN_MAX_THREADS))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "threads takes whole numbers from 1 to %u, not \"%s\".",
                        PARSPAN_MAX_THREADS, word);
  return (*value >= LEAST_VALUE && *value <= MOST_VALUE) ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "%s takes numbers above 0, from %g to %g, not \"%s\": formulas are made of "
                      "their powers and logarithms.",
                      name, LEAST_VALUE, MOST_VALUE, word);
}

static gboolean parse_values(ParspanParameter *parameter, const char *list, GError **error) {
  g_auto(GStrv) words = g_strsplit_set(list, SEPARATORS, -1);
  for (char **word = words; *word; word++) {
    double value;
    if (**word && !parse_value(parameter->name, *word, &value, error))
      return FALSE;
    if (**word)
      parspan_parameter_add_value(parameter, value, *word);
  }
  guint count = parameter->values->len;
  return (count >= LEAST_VALUES && count <= MOST_VALUES) ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "%s has %u different value%s. Give from %u to %u; five is usual.",
                      parameter->name, count, parspan_plural(count), LEAST_VALUES, MOST_VALUES);
}

gboolean parspan_study_parse_parameter(ParspanStudy *study, const char *text, GError **error) {
  g_auto(GStrv) halves = g_strsplit(text, "=", 2);
  if (!halves[0] || !halves[1] ||
      !g_regex_match_simple("^" NAME "$", g_strstrip(halves[0]), G_REGEX_RAW, 0))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--param takes a name of letters, digits and _, and its values, such as "
                        "n=10,20,40,80,160, not \"%s\".",
                        text);
  if (parspan_study_find_parameter(study, halves[0]) >= 0)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "%s is given twice. Put all its values in one list.", halves[0]);
  if (study->n_parameters == PARSPAN_MAX_PARAMETERS)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "a model has at most %d parameters. Fix the others in the command.",
                        PARSPAN_MAX_PARAMETERS);
  return parse_values(parspan_study_add_parameter(study, halves[0]), halves[1], error);
}

char *parspan_parameter_describe(const ParspanParameter *parameter) {
  GString *text = g_string_new(parameter->name);
  for (guint i = 0; i < parameter->words->len; i++)
    g_string_append_printf(text, "%c%s", i ? ',' : '=', (const char *)parameter->words->pdata[i]);
  return g_string_free(text, FALSE);
}

gboolean parspan_study_parse_setting(const ParspanStudy *study, const char *text,
                                     ParspanSetting *at, GError **error) {
  g_auto(GStrv) pieces = g_regex_split_simple("\\s*=\\s*", text, G_REGEX_RAW, 0);
  g_autofree char *tight = g_strjoinv("=", pieces);
  g_auto(GStrv) words = g_strsplit_set(tight, SEPARATORS, -1);
  uint32_t given = 0;
  bool is_valid = true;
  *at = parspan_study_corner(study, true);
  for (char **word = words; is_valid && *word; word++) {
    if (!**word)
      continue;
    g_auto(GStrv) halves = g_strsplit(*word, "=", 2);
    int p = halves[1] ? parspan_study_find_parameter(study, halves[0]) : -1;
    is_valid = p >= 0 && !(given >> p & 1);
    if (is_valid && !parse_value(halves[0], halves[1], &at->of[p], error))
      return FALSE;
    given |= is_valid ? 1U << p : 0;
  }
  g_autofree char *example = parspan_study_describe(study, at);
  return (is_valid && given) ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "--at takes one value for each parameter, such as %s, not \"%s\".", example,
                      text);
}

/* A shell script's own ${NAME} is left to it. */
static GRegex *placeholder_new(void) {
  return g_regex_new("(?<!\\$)\\{(" NAME ")\\}", G_REGEX_RAW, 0, NULL);
}

gboolean parspan_study_check_command(const ParspanStudy *study, GError **error) {
  g_autoptr(GRegex) placeholder = placeholder_new();
  g_autofree char *command = g_strjoinv(" ", study->command);
  g_autoptr(GMatchInfo) match = NULL;
  uint32_t used = 0;
  for (g_regex_match(placeholder, command, 0, &match); g_match_info_matches(match);
       g_match_info_next(match, NULL)) {
    g_autofree char *name = g_match_info_fetch(match, 1);
    int p = parspan_study_find_parameter(study, name);
    if (p < 0)
      return parspan_fail(error, PARSPAN_ERROR_USAGE,
                          "the command has {%s}, which is no parameter. Add --param %s=V,V,...",
                          name, name);
    used |= 1U << p;
  }
  for (uint32_t p = 0; p < study->n_parameters; p++)
    if (!(used >> p & 1) && strcmp(study->names[p], PARSPAN_THREADS_PARAMETER) != 0)
      return parspan_fail(error, PARSPAN_ERROR_USAGE,
                          "the command never uses %s. Write {%s} where its value goes.",
                          study->names[p], study->names[p]);
  return TRUE;
}

typedef struct {
  const ParspanStudy *study;
  const ParspanSetting *at;
} Filling;

static gboolean fill(const GMatchInfo *match, GString *word, void *data) {
  const Filling *filling = data;
  g_autofree char *name = g_match_info_fetch(match, 1);
  int p = parspan_study_find_parameter(filling->study, name);
  g_string_append(word, parspan_parameter_word(&filling->study->parameters[p], filling->at->of[p]));
  return FALSE;
}

GStrv parspan_study_command_at(const ParspanStudy *study, const ParspanSetting *at) {
  g_autoptr(GRegex) placeholder = placeholder_new();
  GStrv command = g_new0(char *, g_strv_length(study->command) + 1);
  for (size_t i = 0; study->command[i]; i++)
    command[i] = g_regex_replace_eval(placeholder, study->command[i], -1, 0, 0, fill,
                                      &(Filling){study, at}, NULL);
  return command;
}
