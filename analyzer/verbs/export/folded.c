/* Folded stacks: frames between semicolons, a space and a weight. The format has no escapes. */
#include "verbs/export/folded.h"

#include "render/render.h"

#include <inttypes.h>
#include <string.h>

/* A name that ends in a space and a number would be read as a second weight. */
static char *frame_name(const char *name) {
  char *plain = g_strstrip(g_strdelimit(parspan_text_printable(*name ? name : "?"), ";", ':'));
  char *space = strrchr(plain, ' ');
  if (space && !space[1 + strspn(space + 1, G_CSET_DIGITS ".")])
    *space = '_';
  return plain;
}

static int by_text(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorted, since a viewer may take the order of the lines as that of time. */
char *parspan_flame_to_folded(const ParspanFlame *flame, bool by_critical_path) {
  g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
  g_auto(GStrv) stacks = g_new0(char *, (size_t)flame->nodes.count + 1);
  for (uint32_t i = 0; i < flame->nodes.count; i++) {
    const ParspanFlameNode *node = &flame->nodes.at[i];
    g_autofree char *name = frame_name(node->name);
    stacks[i] = i ? g_strjoin(";", stacks[node->parent], name, NULL) : g_strdup(name);
    uint64_t ns = by_critical_path ? node->critical_ns : node->work_ns;
    if (ns)
      g_ptr_array_add(lines, g_strdup_printf("%s %" PRIu64 "\n", stacks[i], ns));
  }
  g_ptr_array_sort(lines, by_text);
  g_ptr_array_add(lines, NULL);
  return g_strjoinv("", (char **)lines->pdata);
}
