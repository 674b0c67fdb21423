// Each row of a row-major matrix times its weight.
#include "elements.cuh"

ARRAY_KERNEL multiply_dense(const float* matrix, const float* weights, float* out, long long count,
                            long long width) {
  const long long i = element();
  if (i < count) out[i] = matrix[i] * weights[i / width];
}
