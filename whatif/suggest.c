/* Lists of names, for a message about one that is unknown or ambiguous. */
#include "whatif/target.h"

#include <stdlib.h>
#include <string.h>

#define NEAREST 5U
#define LISTED 12U
#define COMPARED_BYTES 200U
#define EDIT_WEIGHT 100000

/* The edits that turn `text` into some part of `name`, and then the difference in length. */
static long distance(const char *text, size_t text_length, const char *name, size_t name_length) {
  size_t rows = MIN(text_length, COMPARED_BYTES);
  long edits[COMPARED_BYTES + 1];
  for (size_t i = 0; i <= rows; i++)
    edits[i] = (long)i;
  long least = edits[rows];
  for (size_t j = 0; j < name_length; j++) {
    long diagonal = 0;
    for (size_t i = 1; i <= rows; i++) {
      long replaced = diagonal + (g_ascii_tolower(text[i - 1]) != g_ascii_tolower(name[j]));
      diagonal = edits[i];
      edits[i] = MIN(replaced, MIN(edits[i], edits[i - 1]) + 1);
    }
    least = MIN(least, edits[rows]);
  }
  return least * EDIT_WEIGHT + labs((long)name_length - (long)text_length);
}

/* The length before ":LINE", or all of it. */
static size_t split_line(const char *text, long *line) {
  const char *colon = strrchr(text, ':');
  guint64 number = 0;
  bool has_line = colon && g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, &number, NULL);
  *line = (long)number;
  return has_line ? (size_t)(colon - text) : strlen(text);
}

static long remoteness(const char *text, const char *name) {
  long line;
  long its_line;
  size_t length = split_line(text, &line);
  size_t its_length = split_line(name, &its_line);
  long apart = !line == !its_line ? MIN(labs(line - its_line), EDIT_WEIGHT / 2) : EDIT_WEIGHT;
  return distance(text, length, name, its_length) + apart;
}

static int by_remoteness(const void *a, const void *b, void *remoteness_of) {
  const char *first = *(const char *const *)a;
  const char *second = *(const char *const *)b;
  gsize near = GPOINTER_TO_SIZE(g_hash_table_lookup(remoteness_of, first));
  gsize far = GPOINTER_TO_SIZE(g_hash_table_lookup(remoteness_of, second));
  return near != far ? (near > far) - (near < far) : strcmp(first, second);
}

static char *join(const GPtrArray *names, guint most) {
  guint count = MIN(names->len, most);
  GString *list = count ? g_string_new(NULL) : NULL;
  for (guint i = 0; i < count; i++)
    g_string_append_printf(list, "%s\"%s\"",
                           i == 0          ? ""
                           : i + 1 < count ? ", "
                                           : " or ",
                           (const char *)names->pdata[i]);
  return list ? g_string_free(list, FALSE) : NULL;
}

char *parspan_names_nearest(GPtrArray *names, const char *text) {
  g_autoptr(GHashTable) remoteness_of = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GPtrArray) distinct = g_ptr_array_new();
  for (guint i = 0; i < names->len; i++) {
    char *name = names->pdata[i];
    if (!name || g_hash_table_contains(remoteness_of, name))
      continue;
    g_hash_table_insert(remoteness_of, name, GSIZE_TO_POINTER(remoteness(text, name)));
    g_ptr_array_add(distinct, name);
  }
  g_ptr_array_sort_with_data(distinct, by_remoteness, remoteness_of);
  return join(distinct, NEAREST);
}

char *parspan_names_list(GPtrArray *names) {
  g_autofree char *list = join(names, LISTED);
  return names->len > LISTED ? g_strdup_printf("%s, or one of %u more", list, names->len - LISTED)
                             : g_steal_pointer(&list);
}
