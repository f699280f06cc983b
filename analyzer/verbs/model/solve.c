#include "verbs/model/solve.h"

#include "profile/error.h"

#include <dlfcn.h>
#include <math.h>

#define LIBRARY "liblapacke.so.3"
#define LAPACK_COL_MAJOR 102
/* Of a column's length, what must lie outside the columns before it. */
#define INDEPENDENT 1e-7

static int (*factorize)(int layout, int rows, int columns, double *matrix, int stride,
                        double *reflectors, double *scratch);
static int (*invert)(int layout, char triangle, char diagonal, int order, double *matrix,
                     int stride);

gboolean parspan_solver_load(GError **error) {
  g_setenv("OPENBLAS_NUM_THREADS", "1", TRUE);
  void *library = dlopen(LIBRARY, RTLD_LAZY);
  factorize = library ? dlsym(library, "LAPACKE_dgeqr2_work") : NULL;
  invert = factorize ? dlsym(library, "LAPACKE_dtrtri_work") : NULL;
  return invert || parspan_fail(error, PARSPAN_ERROR_FAILED,
                                "cannot fit: %s. Install LAPACKE (liblapacke on Debian), and give "
                                "the same command again. The runs are kept.",
                                dlerror());
}

/* Factorising [A b] leaves Q'b beside R, so that the solution is R^-1 Q'b. */
bool parspan_solve(double *matrix, int rows, int columns, ParspanSolution *solution) {
  double reflectors[PARSPAN_MAX_TERMS + 1];
  double scratch[PARSPAN_MAX_TERMS + 1];
  if (factorize(LAPACK_COL_MAJOR, rows, columns + 1, matrix, rows, reflectors, scratch) != 0)
    return false;
  *solution = (ParspanSolution){0};
  for (int j = 0; j < columns; j++) {
    double squares = 0;
    for (int i = 0; i <= j; i++) {
      solution->inverse[j][i] = matrix[j * rows + i];
      squares += solution->inverse[j][i] * solution->inverse[j][i];
    }
    if (!(fabs(solution->inverse[j][j]) > INDEPENDENT * sqrt(squares)))
      return false;
  }
  if (invert(LAPACK_COL_MAJOR, 'U', 'N', columns, solution->inverse[0], PARSPAN_MAX_TERMS) != 0)
    return false;
  for (int j = 0; j < columns; j++)
    for (int i = 0; i <= j; i++)
      solution->coefficients[i] += solution->inverse[j][i] * matrix[columns * rows + j];
  return true;
}

double parspan_solution_leverage(const ParspanSolution *solution, const double *row, int columns) {
  double leverage = 0;
  for (int j = 0; j < columns; j++) {
    double element = 0;
    for (int i = 0; i <= j; i++)
      element += row[i] * solution->inverse[j][i];
    leverage += element * element;
  }
  return leverage;
}
