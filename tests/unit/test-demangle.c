/* Symbols become the names that their authors wrote. */
#include "profile/demangle.h"

#include <glib.h>

typedef struct {
  const char *path;
  const char *symbol;
  const char *name;
} Case;

static const Case cases[] = {
    {"/demangle/c", "solve", "solve"},
    {"/demangle/gcc-outlined", "solve._omp_fn.3", "solve"},
    {"/demangle/versioned", "solve@@LIB_1.0", "solve"},
    {"/demangle/fortran-module", "__grid_MOD_relax._omp_fn.0", "relax"},
    {"/demangle/clang-outlined", ".omp_outlined..4", NULL},
    {"/demangle/offloaded", "__omp_offloading_1_main", NULL},
    {"/demangle/empty", "", NULL},
    {"/demangle/null", NULL, NULL},
    {"/demangle/invalid", "_Z99x", "_Z99x"},
    {"/demangle/const-method", "_ZNK4Grid4sizeEv", "Grid::size"},
    {"/demangle/template", "_Z4sortISt6vectorIiSaIiEEEvRT_._omp_fn.0", "sort"},
    {"/demangle/anonymous", "_ZN12_GLOBAL__N_14workEi", "(anonymous namespace)::work"},
    {"/demangle/operator-less", "_ZN4GridltERKS_", "Grid::operator<"},
    {"/demangle/operator-call", "_ZNK4GridclEi", "Grid::operator()"},
    {"/demangle/operator-new", "_Znwm", "operator new"},
    {"/demangle/operator-in-a-word", "_Z14apply_operatorIdLi3EET_S0_", "apply_operator"},
    {"/demangle/operator-in-a-class", "_ZN15linear_operatorILi3EdE5applyEd",
     "linear_operator::apply"},
    {"/demangle/operator-before-arguments", "_Z14apply_operatorv", "apply_operator"},
    {"/demangle/lambda", "_ZZ4mainENKUliE_clEi", "main"},
    {"/demangle/abi-tag", "_Z4nameB5cxx11v", "name"},
};

static void test_case(const void *data) {
  const Case *test = data;
  g_autofree char *name = parspan_symbol_tidy(test->symbol);
  g_assert_cmpstr(name, ==, test->name);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
    g_test_add_data_func(cases[i].path, &cases[i], test_case);
  return g_test_run();
}
