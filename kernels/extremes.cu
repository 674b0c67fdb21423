// The least and the greatest finite value of each line, as parts[chunk][2][line]: a warp to a line on a chunk of rows.
#include "lines.cuh"

WARP_KERNEL extremes(const Line* lines, int count, int rows, int chunk_rows, double none, double* parts) {
  const int chunk = blockIdx.x / count, which = blockIdx.x % count;
  const Line line = lines[which];
  const int stop = min(rows, (chunk + 1) * chunk_rows);
  double low = none, high = -none;  // `none` is infinity
  _Pragma("unroll 4") for (int row = chunk * chunk_rows + lane(); row < stop; row += LANES) {
    const double value = line[row];
    if (fabs(value) < none) low = fmin(low, value), high = fmax(high, value);
  }
  UNROLL for (int distance = LANES / 2; distance; distance /= 2) {
    low = fmin(low, __shfl_xor_sync(ALL_LANES, low, distance));
    high = fmax(high, __shfl_xor_sync(ALL_LANES, high, distance));
  }
  if (lane() < 2) parts[(2ll * chunk + lane()) * count + which] = lane() ? high : low;
}
