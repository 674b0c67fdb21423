// The weighted products of two sets of lines, as parts[chunk][left][right]: a warp to a block of them on a
// chunk of rows. With `symmetric`, blocks above the diagonal are left as they are.
#include "lines.cuh"

#define EACH_PAIR UNROLL for (int i = 0; i < CROSS_BLOCK; i++) UNROLL for (int j = 0; j < CROSS_BLOCK; j++)

WARP_KERNEL cross(const Line* left, int lefts, const Line* right, int rights, const Line* weights, int rows,
                  int chunk_rows, int symmetric, double* parts) {
  __shared__ Line lines[2][CROSS_BLOCK];
  // Neighbouring warps read the same rows, which the cache then serves.
  const int across = (rights + CROSS_BLOCK - 1) / CROSS_BLOCK, down = (lefts + CROSS_BLOCK - 1) / CROSS_BLOCK;
  const int chunk = blockIdx.x / (across * down), top = blockIdx.x / across % down * CROSS_BLOCK;
  const int side = blockIdx.x % across * CROSS_BLOCK;
  if (symmetric && side > top) return;
  if (const int k = lane(); k < CROSS_BLOCK) {
    lines[0][k] = top + k < lefts ? left[top + k] : Line{};
    lines[1][k] = side + k < rights ? right[side + k] : Line{};
  }
  __syncwarp();

  const Line weight = *weights;
  double sums[CROSS_BLOCK][CROSS_BLOCK] = {};
  const int stop = min(rows, (chunk + 1) * chunk_rows);
  _Pragma("unroll 1") for (int row = chunk * chunk_rows + lane(); row < stop; row += LANES) {
    const double w = weight[row];
    double a[CROSS_BLOCK], b[CROSS_BLOCK];
    UNROLL for (int k = 0; k < CROSS_BLOCK; k++) a[k] = lines[0][k][row] * w, b[k] = lines[1][k][row];
    EACH_PAIR sums[i][j] = fma(a[i], b[j], sums[i][j]);
  }
  EACH_PAIR if (top + i < lefts && side + j < rights) {
    const double total = warp_sum(sums[i][j]);
    if (lane() == 0) parts[((long long)chunk * lefts + top + i) * rights + side + j] = total;
  }
}
