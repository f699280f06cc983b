/* What we use of GLib 2.58 to 2.68, for GLib 2.56. The build includes this in every file that may
 * use GLib, and refuses any other function that is newer. These stand in on every version, so that
 * the usual tests cover them. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#define g_array_copy parspan_array_copy
static inline GArray *parspan_array_copy(GArray *array) {
  GArray *copy = g_array_sized_new(FALSE, FALSE, g_array_get_element_size(array), array->len);
  return g_array_append_vals(copy, array->data, array->len);
}

#define g_ptr_array_extend parspan_ptr_array_extend
static inline void parspan_ptr_array_extend(GPtrArray *array, GPtrArray *more, GCopyFunc copy,
                                            gpointer data) {
  for (guint i = 0, count = more->len; i < count; i++)
    g_ptr_array_add(array, copy ? copy(more->pdata[i], data) : more->pdata[i]);
}

#define g_queue_clear_full parspan_queue_clear_full
static inline void parspan_queue_clear_full(GQueue *queue, GDestroyNotify destroy) {
  while (!g_queue_is_empty(queue))
    destroy(g_queue_pop_head(queue));
}

/* The builder takes this step for each task, so it keeps GLib's single look-up where it can. */
static inline gboolean parspan_hash_table_steal(GHashTable *table, gconstpointer wanted,
                                                gpointer *key, gpointer *value) {
#if GLIB_CHECK_VERSION(2, 58, 0)
  G_GNUC_BEGIN_IGNORE_DEPRECATIONS
  return g_hash_table_steal_extended(table, wanted, key, value);
  G_GNUC_END_IGNORE_DEPRECATIONS
#else
  if (key)
    *key = NULL;
  if (value)
    *value = NULL;
  return g_hash_table_lookup_extended(table, wanted, key, value) &&
         g_hash_table_steal(table, wanted);
#endif
}
#define g_hash_table_steal_extended parspan_hash_table_steal

#define g_memdup2 parspan_memdup
static inline gpointer parspan_memdup(gconstpointer memory, gsize size) {
  return memory && size ? memcpy(g_malloc(size), memory, size) : NULL;
}

#define g_strv_equal parspan_strv_equal
static inline gboolean parspan_strv_equal(const char *const *a, const char *const *b) {
  while (*a && *b && strcmp(*a, *b) == 0)
    a++, b++;
  return !*a && !*b;
}

/* `old` must not be empty. A limit of 0 is none. */
#define g_string_replace parspan_string_replace
static inline guint parspan_string_replace(GString *text, const char *old, const char *with,
                                           guint limit) {
  guint count = 0;
  const char *found;
  for (gsize from = 0; (!limit || count < limit) && (found = strstr(text->str + from, old));) {
    gssize at = found - text->str;
    g_string_insert(g_string_erase(text, at, (gssize)strlen(old)), at, with);
    from = (gsize)at + strlen(with);
    count++;
  }
  return count;
}

/* `base` is an absolute path, or NULL for the working folder. Links are not followed. */
#define g_canonicalize_filename parspan_canonicalize_filename
static inline char *parspan_canonicalize_filename(const char *name, const char *base) {
  g_autofree char *folder = *name == '/' ? NULL : base ? g_strdup(base) : g_get_current_dir();
  g_autofree char *whole = g_strconcat(folder ? folder : "", "/", name, NULL);
  GString *path = g_string_new(NULL);
  for (char *rest, *step = strtok_r(whole, "/", &rest); step; step = strtok_r(NULL, "/", &rest)) {
    if (strcmp(step, "..") == 0)
      g_string_truncate(path, path->len ? (gsize)(strrchr(path->str, '/') - path->str) : 0);
    else if (strcmp(step, ".") != 0)
      g_string_append(g_string_append_c(path, '/'), step);
  }
  return g_string_free(path->len ? path : g_string_append_c(path, '/'), FALSE);
}

/* With no flags, which is how we call it: the file is written in place, and not synced. */
#define G_FILE_SET_CONTENTS_NONE 0
#define g_file_set_contents_full parspan_file_set_contents
static inline gboolean parspan_file_set_contents(const char *path, const char *data, gssize size,
                                                 int flags, int mode, GError **error) {
  const char *end = size < 0 ? strchr(data, '\0') : size ? data + size : data;
  int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
  ssize_t written = fd < 0 ? -1 : 0;
  while (written >= 0 && data < end && (written = write(fd, data, (size_t)(end - data))) > 0)
    data += written;
  if (fd >= 0 && close(fd) == 0 && written >= 0)
    return TRUE;
  int cause = errno;
  g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot write %s: %s", path,
              g_strerror(cause));
  return FALSE;
}

/* For the tests. */
#undef g_assert_no_errno
#define g_assert_no_errno(call) g_assert_cmpint((call) < 0 ? errno : 0, ==, 0)
#undef g_assert_cmpfloat_with_epsilon
#define g_assert_cmpfloat_with_epsilon(a, b, epsilon)                                              \
  G_STMT_START {                                                                                   \
    double left_ = (a), right_ = (b);                                                              \
    if (!(__builtin_fabs(left_ - right_) < (epsilon)))                                             \
      g_assertion_message_cmpnum(G_LOG_DOMAIN, __FILE__, __LINE__, G_STRFUNC,                      \
                                 #a " == " #b " (+/- " #epsilon ")", left_, "==", right_, 'f');    \
  }                                                                                                \
  G_STMT_END
#undef g_assert_cmpstrv
#define g_assert_cmpstrv(a, b)                                                                     \
  g_assert_true(g_strv_equal((const char *const *)(a), (const char *const *)(b)))
