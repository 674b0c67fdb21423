// Multiplies each line by the rows' weights, in place: a thread to a row and a few lines.
#include "elements.cuh"

ARRAY_KERNEL multiply(double* __restrict__ values, const double* __restrict__ weights, int lines, int pitch) {
  const long long row = element() % pitch, first = element() / pitch * THREAD_ROWS;
  const double weight = weights[row];
  double own[THREAD_ROWS];
  _Pragma("unroll") for (int k = 0; k < THREAD_ROWS; k++) own[k] = first + k < lines ? values[(first + k) * pitch + row] : 0;
  _Pragma("unroll") for (int k = 0; k < THREAD_ROWS; k++)
    if (first + k < lines) values[(first + k) * pitch + row] = own[k] * weight;
}
