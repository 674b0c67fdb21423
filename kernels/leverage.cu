// A thread to a row. pulls[line][row] is how far the row moves the line's coefficient. It is squared in place,
// and pulls[count + line][row] gets its fourth power times the curvature. The row's squared error is raised
// to what it would be if the row were left out.
#include "lines.cuh"

ARRAY_KERNEL leverage(const Line* lines, int count, const double* curvature, double most, int rows, double* pulls,
                      double* squares) {
  const long long row = element();
  if (row >= rows) return;
  double sum = 0;
  for (long long line = 0; line < count; line++) {
    double& pull = pulls[line * rows + row];
    sum = fma(pull, lines[line][int(row)], sum);
    pull *= pull;
    pulls[(count + line) * rows + row] = pull * pull * curvature[row];
  }
  const double rest = 1 - fmin(fmax(sum * curvature[row], 0.0), most);
  squares[row] /= rest * rest;
}
