// The exponential of each value, in place: a thread to a value.
#include "elements.cuh"

ARRAY_KERNEL array_exp(double* values, long long count) {
  if (const long long i = element(); i < count) values[i] = exp(values[i]);
}
