#include "profile/command.h"

#include "format/secrets.h"

#include <string.h>

GStrv parspan_command_split_masked(const char *words, size_t length) {
  g_autofree char *masked = g_malloc(PARSPAN_MASKED_ROOM(length) + 1);
  size_t end = parspan_secrets_mask(words, length, masked, PARSPAN_MASKED_ROOM(length));
  masked[end] = '\0';
  GPtrArray *list = g_ptr_array_new();
  for (size_t at = 0; at < end; at += strlen(masked + at) + 1)
    g_ptr_array_add(list, g_strdup(masked + at));
  g_ptr_array_add(list, NULL);
  return (GStrv)g_ptr_array_free(list, FALSE);
}

GStrv parspan_command_mask(char *const *command) {
  g_autoptr(GString) words = g_string_new(NULL);
  for (; command && *command; command++)
    g_string_append_len(words, *command, (gssize)strlen(*command) + 1);
  return parspan_command_split_masked(words->str, words->len);
}
