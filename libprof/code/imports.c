#include "code/imports.h"

#include <glib.h>

#define MATHEMATICS                                                                                \
  "(__)?c?(a?(sin|cos|tan)h?|sincos|atan2|exp(2|10|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|hypot|abs|"    \
  "erfc?|[lt]gamma|floor|ceil|trunc|l?l?(round|rint)|nearbyint|fm(od|a|in|ax)|ldexp|frexp|modf)"   \
  "[fl]?(_finite)?|_ZGV[b-e].*|__(mul|div|powi)[sdx][cf][23]"

/* The first that matches the whole name counts. Fortran's routines end in an underscore. */
static const struct {
  ParspanImport import;
  const char *pattern;
} kinds[] = {
    {PARSPAN_IMPORT_TEAM_SIZE, "omp_get_(num|max)_threads_?"},
    {PARSPAN_IMPORT_THREAD_NUMBER, "omp_get_thread_num_?"},
    {PARSPAN_IMPORT_STATIC_BOUNDS, "__kmpc_for_static_init_.*"},
    {PARSPAN_IMPORT_BARRIER, "GOMP_(barrier|loop_end|sections_end)(_cancel)?|GOMP_single_copy_end|"
                             "__kmpc_(cancel_)?barrier"},
    {PARSPAN_IMPORT_CONSTRUCT,
     "GOMP_(single|loop|sections)_.*|__kmpc_((end_)?(single|master|masked)|dispatch_.*)"},
    {PARSPAN_IMPORT_YIELD, "(sched|pthread|thrd)_yield|__kmpc_flush"},
    {PARSPAN_IMPORT_COPY, "(__)?mem(set|cpy|move)(_chk)?"},
    {PARSPAN_IMPORT_NO_RETURN,
     "abort|_?exit|__stack_chk_fail|__assert_fail|__cxa_(re)?throw.*|_Unwind_Resume|"
     "_ZSt[0-9]+(__throw_|terminate).*|_gfortran_(runtime_error|os_error|(error_)?stop_).*"},
    {PARSPAN_IMPORT_HARMLESS,
     MATHEMATICS "|"
                 "mem(cmp|chr)|str(n?(len|cmp|cpy)|r?chr|str|to[dfl])|qsort|"
                 "[mc]alloc|realloc|free|posix_memalign|aligned_alloc|_Z(nw|na|dl|da).*|"
                 "(__)?(f|sn?)?printf(_chk)?|f?puts|omp_get_wtime_?|clock_gettime|"
                 "__kmpc_(global_thread_num|for_static_fini)"},
};

ParspanImport parspan_import_classify(const char *name) {
  static GRegex *compiled[G_N_ELEMENTS(kinds)];
  for (size_t i = 0; name && i < G_N_ELEMENTS(kinds); i++) {
    if (!compiled[i]) {
      g_autofree char *whole = g_strdup_printf("^(?:%s)$", kinds[i].pattern);
      compiled[i] = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
    }
    if (g_regex_match(compiled[i], name, 0, NULL))
      return kinds[i].import;
  }
  return PARSPAN_IMPORT_UNKNOWN;
}

bool parspan_import_is_mathematical(const char *name) {
  return g_regex_match_simple("^(?:" MATHEMATICS ")$", name, G_REGEX_RAW, 0);
}
