// A row of `depth` values for each code. A code outside 0..depth-1 gives a row of `off`.
#include "elements.cuh"

ARRAY_KERNEL one_hot(const double* codes, float* out, long long count, long long depth, float on, float off) {
  const long long i = element();
  if (i < count) out[i] = codes[i / depth] == double(i % depth) ? on : off;
}
