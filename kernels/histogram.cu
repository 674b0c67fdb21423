// Adds each line's values to the bins that one key or two name, into the zeros of parts[chunk][bin][line]. The keys
// are the first lines of `tile`. A thread takes one histogram and one line on a chunk of rows, so its cells are its own.
#include "elements.cuh"

struct alignas(32) Four {
  double x[4];
};

struct Layout {
  long long first, second, down, across, start;  // `second` is -1 for a histogram of one key
};

ARRAY_KERNEL histogram(const double* __restrict__ tile, int keys, int lines, int pitch, int rows, int chunk_rows,
                       int histograms, int bins, const Layout* __restrict__ layouts, double* __restrict__ parts) {
  const long long thread = element(), chunk = thread / (histograms * lines);
  if (chunk * chunk_rows >= rows) return;
  const int line = int(thread % lines), stop = min(rows, int(chunk + 1) * chunk_rows);
  const Layout own = layouts[thread / lines % histograms];
  const double down = double(own.down), across = double(own.across);
  double* sums = parts + (chunk * bins + own.start) * lines + line;
  _Pragma("unroll 2") for (int row = int(chunk) * chunk_rows; row < stop; row += 4) {
    const Four a = *reinterpret_cast<const Four*>(tile + own.first * pitch + row);
    const Four b = own.second < 0 ? Four{} : *reinterpret_cast<const Four*>(tile + own.second * pitch + row);
    const Four values = *reinterpret_cast<const Four*>(tile + (long long)(keys + line) * pitch + row);
    // An atomic add does not wait for the old sum. No other thread adds to the cell, so the order is fixed.
    _Pragma("unroll") for (int k = 0; k < 4; k++)
      if (row + k < stop && 0 <= a.x[k] && a.x[k] < down && 0 <= b.x[k] && b.x[k] < across)
        atomicAdd(sums + (int(a.x[k]) * own.across + int(b.x[k])) * lines, values.x[k]);
  }
}
