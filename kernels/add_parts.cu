// Adds parts[chunk][cell] to the totals in the order of the rows, or keeps the greatest: a thread to a cell.
// With `fresh`, there are no totals yet.
#include "elements.cuh"

ARRAY_KERNEL add_parts(const double* __restrict__ parts, int chunks, int cells, int greatest, int fresh,
                       double* __restrict__ totals) {
  const long long cell = element();
  if (cell >= cells) return;
  double total = fresh ? parts[cell] : totals[cell];
  _Pragma("unroll 16") for (long long chunk = fresh; chunk < chunks; chunk++) {
    const double part = parts[chunk * cells + cell];
    total = greatest ? fmax(total, part) : total + part;
  }
  totals[cell] = total;
}
