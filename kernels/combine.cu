// out[combination][row], from coef[combination][column]: a thread to a row and a few combinations.
// `terms` holds the lines and then the effects.
#include "lines.cuh"

#define EACH_COMBINATION UNROLL for (int k = 0; k < COMBINED; k++) if (first + k < count)

ARRAY_KERNEL combine(const Line* terms, int lines, int effects, const double* coef, int count, int width, int rows,
                     double* out) {
  const long long first = element() / rows * COMBINED;
  const int row = int(element() % rows);
  if (first >= count) return;
  double sums[COMBINED] = {};
  for (int term = 0; term < lines + effects; term++) {
    const int column = term < lines ? term : terms[term].place(row);
    const double value = term < lines ? terms[term][row] : 1;
    if (column >= 0) EACH_COMBINATION sums[k] = fma(coef[(first + k) * width + column], value, sums[k]);
  }
  EACH_COMBINATION out[(first + k) * rows + row] = sums[k];
}
