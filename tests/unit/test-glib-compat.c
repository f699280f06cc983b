/* Our stand-ins for GLib's newer functions, against GLib's own. */
#include "profile/glib-compat.h"

#undef g_canonicalize_filename
#undef g_string_replace

#if GLIB_CHECK_VERSION(2, 68, 0)
G_GNUC_BEGIN_IGNORE_DEPRECATIONS

static char *random_text(GRand *random, const char *letters, int shortest, int longest) {
  GString *text = g_string_new(NULL);
  for (int n = g_rand_int_range(random, shortest, longest + 1); n > 0; n--)
    g_string_append_c(text, letters[g_rand_int_range(random, 0, (int)strlen(letters))]);
  return g_string_free(text, FALSE);
}

/* GLib keeps exactly two slashes at the start, which Linux takes for one. */
static void test_canonical_names(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int i = 0; i < 5000; i++) {
    g_autofree char *name = random_text(random, "a./", 0, 12);
    const char *base = (const char *[]){NULL, "/", "/x/y"}[i % 3];
    g_autofree char *ours = parspan_canonicalize_filename(name, base);
    g_autofree char *theirs = g_canonicalize_filename(name, base);
    g_assert_cmpstr(ours, ==, theirs + g_str_has_prefix(theirs, "//"));
  }
}

static void test_replacing(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint i = 0; i < 5000; i++) {
    g_autofree char *text = random_text(random, "ab", 0, 12);
    g_autofree char *old = random_text(random, "ab", 1, 3);
    g_autofree char *with = random_text(random, "ab", 0, 3);
    g_autoptr(GString) ours = g_string_new(text);
    g_autoptr(GString) theirs = g_string_new(text);
    g_assert_cmpuint(parspan_string_replace(ours, old, with, i % 3), ==,
                     g_string_replace(theirs, old, with, i % 3));
    g_assert_cmpstr(ours->str, ==, theirs->str);
  }
}

G_GNUC_END_IGNORE_DEPRECATIONS
#endif

static void test_failed_write(void) {
  g_autoptr(GError) error = NULL;
  g_assert_false(g_file_set_contents_full("/dev/full", "text", -1, 0, 0600, &error));
  g_assert_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
#if GLIB_CHECK_VERSION(2, 68, 0)
  g_test_add_func("/glib-compat/canonical-names", test_canonical_names);
  g_test_add_func("/glib-compat/replacing", test_replacing);
#endif
  g_test_add_func("/glib-compat/failed-write", test_failed_write);
  return g_test_run();
}
