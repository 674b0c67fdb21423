// The rows' numbers, starting again from 0 at each multiple of `period`: a thread to a row.
#include "elements.cuh"

ARRAY_KERNEL range(float* out, long long count, long long period) {
  if (const long long i = element(); i < count) out[i] = float(i % period);
}
