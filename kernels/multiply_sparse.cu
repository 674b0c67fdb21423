// Each stored value of a CSC matrix times its row's weight.
#include "elements.cuh"

ARRAY_KERNEL multiply_sparse(const float* values, const long long* rows, float* out, long long count,
                             const float* weights) {
  const long long i = element();
  if (i < count) out[i] = values[i] * weights[rows[i]];
}
