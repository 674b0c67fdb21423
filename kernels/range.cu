// start + position * step, in float64 until the end so that no error builds up along the array.
#include "elements.cuh"

ARRAY_KERNEL range(float* out, long long count, long long first_position, double start, double step) {
  const long long i = element();
  if (i < count) out[i] = float(start + __dmul_rn(double(first_position + i), step));
}
