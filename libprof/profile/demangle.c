/* Makes a symbol into a name that its author would know. */
#include "profile/demangle.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

char *cxa_demangle(const char *name, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

static bool is_in_word(char letter) {
  return g_ascii_isalnum(letter) || letter == '_' || letter == '$' || letter & 0x80;
}

/* The length of the text at `at` whose brackets are part of the name. */
static size_t literal_length(const char *name, const char *at) {
  if (g_str_has_prefix(at, "(anonymous namespace)"))
    return strlen("(anonymous namespace)");
  if (!g_str_has_prefix(at, "operator") || (at > name && is_in_word(at[-1])))
    return 0;
  const char *rest = at + strlen("operator");
  return strlen("operator") + (g_str_has_prefix(rest, "()") ? 2 : strspn(rest, "<>=-[] "));
}

/* A space outside brackets follows a return type or precedes a qualifier. */
static char *strip_brackets(const char *name) {
  GString *kept = g_string_new(NULL);
  int depth = 0;
  for (const char *at = name; *at; at++) {
    size_t literal = literal_length(name, at);
    if (literal) {
      g_string_append_len(kept, at, depth == 0 ? (gssize)literal : 0);
      at += literal - 1;
    } else if (strchr("<([", *at)) {
      depth++;
    } else if (strchr(">)]", *at)) {
      depth -= depth > 0;
    } else if (depth == 0 && *at == ' ' && at > name && at[-1] == ')') {
      at += strcspn(at, ":") - 1;
    } else if (depth == 0 && *at == ' ') {
      g_string_truncate(kept, 0);
    } else if (depth == 0) {
      g_string_append_c(kept, *at);
    }
  }
  return g_strchomp(g_string_free(kept, FALSE));
}

char *parspan_symbol_tidy(const char *symbol) {
  if (!symbol || !*symbol || *symbol == '.' || g_str_has_prefix(symbol, "__omp_"))
    return NULL;
  g_autofree char *plain = g_strndup(symbol, strcspn(symbol, ".@"));
  const char *in_module = g_str_has_prefix(plain, "__") ? strstr(plain, "_MOD_") : NULL;
  if (in_module) /* gfortran */
    return g_strdup(in_module + strlen("_MOD_"));
  char *demangled = g_str_has_prefix(plain, "_Z") ? cxa_demangle(plain, NULL, NULL, NULL) : NULL;
  char *name = strip_brackets(demangled ? demangled : plain);
  free(demangled);
  /* A lambda goes by the function that it is written in. */
  char *lambda = strstr(name, "::{lambda");
  lambda = lambda ? lambda : strstr(name, "::$_");
  if (lambda)
    *lambda = '\0';
  if (!*name || strcmp(name, "operator()") == 0)
    g_clear_pointer(&name, g_free);
  return name;
}
