// Adds the chunks' partial sums to the totals, in the order of the rows: a thread to a cell.
#include "lines.cuh"

ARRAY_KERNEL add_parts(const double* parts, int chunk_count, int cells, double* totals) {
  const long long cell = element();
  if (cell >= cells) return;
  double total = totals[cell];
  _Pragma("unroll 8") for (long long chunk = 0; chunk < chunk_count; chunk++) total += parts[chunk * cells + cell];
  totals[cell] = total;
}
