/* Linear least squares, by LAPACKE. */
#pragma once

#include "verbs/model/formula.h"

typedef struct {
  double coefficients[PARSPAN_MAX_TERMS];
  double inverse[PARSPAN_MAX_TERMS][PARSPAN_MAX_TERMS]; /* of R in A = QR, by column */
} ParspanSolution;

/* Call it before solving, and after the last program has been started. The library is not linked:
 * loading it would slow every verb's start, and a tuned BLAS starts threads as it loads. */
gboolean parspan_solver_load(GError **error);
/* `matrix` has `columns` columns of `rows` and then the right-hand side, and is overwritten. Fails
 * if the columns are not independent. */
bool parspan_solve(double *matrix, int rows, int columns, ParspanSolution *solution);
/* x (A'A)^-1 x': the variance of the solution's value at a row, over that of one measurement. */
double parspan_solution_leverage(const ParspanSolution *solution, const double *row, int columns);
