// A line for each code, which is 1 on the rows that have it: a thread to a value.
#include "elements.cuh"

ARRAY_KERNEL one_hot(const double* codes, long long rows, unsigned char* out, long long count) {
  if (const long long i = element(); i < count) out[i] = codes[i % rows] == double(i / rows);
}
