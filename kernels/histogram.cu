// The scan's moments, as parts[chunk][parent][bin][moment]: a warp to a parent and a window of one column's bins,
// on a chunk of rows. A lane sums one moment of every fifth row, in cells of its own, so no lane waits for another.
#include "lines.cuh"

constexpr int SLICES = LANES / MOMENTS;
enum Moment { COUNT, PP, PPX, PPXX, PR, PXR };

struct Window {  // `WINDOW` of the launcher
  const void* values;  // of float or double, as `size` says
  const unsigned char* bins;
  double centre;
  int first, count;  // of the column's bins; at most one for each lane
  long long start;   // where the first is in a histogram
};

WARP_KERNEL histogram(const Window* windows, int window_count, const Line* parents, int parent_count,
                      const double* residual, const double* weights, int rows, int chunk_rows, int all_bins,
                      int size, double* parts) {
  __shared__ double sums[LANES][LANES];  // [bin][lane]
  const int chunk = blockIdx.x / (window_count * parent_count), which = blockIdx.x / window_count % parent_count;
  const Window window = windows[blockIdx.x % window_count];
  const Line parent = parents[which];
  const int moment = lane() % MOMENTS, slice = lane() / MOMENTS;
  const int stop = slice < SLICES ? min(rows, (chunk + 1) * chunk_rows) : 0;
  for (int bin = 0; bin < window.count; bin++) sums[bin][lane()] = 0;
  _Pragma("unroll 4") for (int row = chunk * chunk_rows + slice; row < stop; row += SLICES) {
    const int bin = window.bins[row] - window.first;
    const double p = parent[row], x = item(window.values, size, row) - window.centre;
    double value = weights[row] * p * (moment < PR ? p : residual[row]);
    if (moment == PPX || moment == PPXX || moment == PXR) value *= x;
    if (moment == PPXX) value *= x;
    if (p != 0 && 0 <= bin && bin < window.count) sums[bin][lane()] += moment == COUNT ? 1 : value;
  }
  __syncwarp();
  double* out = parts + (((long long)chunk * parent_count + which) * all_bins + window.start) * MOMENTS;
  for (int cell = lane(); cell < window.count * MOMENTS; cell += LANES) {
    double total = 0;
    for (int from = 0; from < SLICES; from++) total += sums[cell / MOMENTS][from * MOMENTS + cell % MOMENTS];
    out[cell] = total;
  }
}
