// Adds each line's values to the bins that the keys name, into the zeros of parts[chunk][bin][line]. The keys
// are the first lines of `tile`. A thread takes one key and one line on a chunk of rows, so its cells are its own.
#include "elements.cuh"

struct alignas(32) Four {
  double x[4];
};

ARRAY_KERNEL histogram(const double* __restrict__ tile, int keys, int lines, int pitch, int rows, int chunk_rows,
                       const long long* __restrict__ starts, double* __restrict__ parts) {
  const long long thread = element(), chunk = thread / (keys * lines);
  if (chunk * chunk_rows >= rows) return;
  const int line = int(thread % lines), key = int(thread / lines % keys), stop = min(rows, int(chunk + 1) * chunk_rows);
  const double size = double(starts[key + 1] - starts[key]);
  double* sums = parts + (chunk * starts[keys] + starts[key]) * lines + line;
  _Pragma("unroll 2") for (int row = int(chunk) * chunk_rows; row < stop; row += 4) {
    const Four bins = *reinterpret_cast<const Four*>(tile + (long long)key * pitch + row);
    const Four values = *reinterpret_cast<const Four*>(tile + (long long)(keys + line) * pitch + row);
    // An atomic add does not wait for the old sum. No other thread adds to the cell, so the order is fixed.
    _Pragma("unroll") for (int k = 0; k < 4; k++)
      if (row + k < stop && 0 <= bins.x[k] && bins.x[k] < size)
        atomicAdd(sums + (long long)int(bins.x[k]) * lines, values.x[k]);
  }
}
