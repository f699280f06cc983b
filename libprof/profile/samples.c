#include "profile/samples.h"

#include "format/names.h"

#include <string.h>

static bool has_stem(const char *path, const char *const *stems) {
  const char *name = basename(path);
  g_autofree char *stem = g_strndup(name, strcspn(name, ".-_"));
  return g_strv_contains(stems, stem) && strstr(name, ".so");
}

bool parspan_module_is_interpreter(const char *path) {
  static GRegex *names;
  if (!names)
    names = g_regex_new("^(lib)?(python|pypy|perl|ruby|R|julia|octave|octinterp|lua|tclsh|node|"
                        "java|jvm)[-.0-9]*(\\.so.*)?$",
                        G_REGEX_RAW, 0, NULL);
  return path && g_regex_match(names, basename(path), 0, NULL);
}

ParspanModuleRole parspan_module_role(const char *path) {
  static const char *const runtimes[] = {"libparspan", "libtbbbind", NULL};
  static const char *const languages[] = {"libc",        "libm",  "libmvec", "libpthread",
                                          "libdl",       "librt", "libgcc",  "libgfortran",
                                          "libquadmath", "ld",    NULL};
  static const char *const folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"};
  if (!path)
    return PARSPAN_ROLE_USER;
  ParspanLibrary library = parspan_library_classify(path);
  if (library == PARSPAN_LIBRARY_CXX || has_stem(path, languages) ||
      strcmp(path, PARSPAN_VDSO) == 0)
    return PARSPAN_ROLE_LANGUAGE;
  if (library != PARSPAN_LIBRARY_OTHER || has_stem(path, runtimes))
    return PARSPAN_ROLE_RUNTIME;
  for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
    if (g_str_has_prefix(path, folders[i]))
      return PARSPAN_ROLE_SYSTEM;
  return parspan_module_is_interpreter(path) ? PARSPAN_ROLE_SYSTEM : PARSPAN_ROLE_USER;
}

static void clear_code(void *code) {
  g_clear_pointer(&((ParspanCode *)code)->names, g_array_unref);
}

ParspanSamples *parspan_samples_new(void) {
  ParspanSamples *samples = g_new0(ParspanSamples, 1);
  samples->codes = g_array_new(FALSE, TRUE, sizeof(ParspanCode));
  g_array_set_clear_func(samples->codes, clear_code);
  samples->stacks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ParspanStack)), 1);
  samples->by_stream = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
  samples->variables = g_ptr_array_new_with_free_func(g_free);
  samples->folded_stacks = g_hash_table_new(NULL, NULL);
  samples->modules = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ParspanRecordedModule)), 1);
  g_array_set_clear_func(samples->modules, (GDestroyNotify)parspan_recorded_module_clear);
  return samples;
}

void parspan_samples_free(ParspanSamples *samples) {
  g_array_unref(samples->codes);
  g_array_unref(samples->stacks);
  g_hash_table_unref(samples->by_stream);
  g_hash_table_unref(samples->folded_stacks);
  g_array_unref(samples->modules);
  g_ptr_array_unref(samples->variables);
  g_free(samples);
}
