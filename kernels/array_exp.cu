#include "elements.cuh"

ARRAY_KERNEL array_exp(const float* x, float* out, long long count) {
  const long long i = element();
  if (i < count) out[i] = expf(x[i]);
}
