// Each line's sum, or its greatest finite value, as parts[chunk][line]: a warp to a line on a chunk of rows.
#include "elements.cuh"
#include "warp.cuh"

WARP_KERNEL reduce(const double* values, int lines, int pitch, int rows, int chunk_rows, int greatest,
                   double* parts) {
  const int chunk = blockIdx.x / lines, stop = min(rows, (chunk + 1) * chunk_rows);
  const double* line = values + (long long)(blockIdx.x % lines) * pitch;
  double total = greatest ? -infinity() : 0;
  _Pragma("unroll 8") for (int row = chunk * chunk_rows + lane(); row < stop; row += LANES) {
    const double value = line[row];
    total = !greatest ? total + value : value < infinity() ? fmax(total, value) : total;
  }
  UNROLL for (int distance = LANES / 2; distance; distance /= 2) {
    const double other = __shfl_xor_sync(ALL_LANES, total, distance);
    total = greatest ? fmax(total, other) : total + other;
  }
  if (lane() == 0) parts[blockIdx.x] = total;
}
