// Fits each individual's coefficients from its gathered Gram matrix, and proposes its next weights.
#include "least_squares.cuh"

WARP_KERNEL solve(const Request* requests, const Triangle* totals, SavedIndividual* states, Normal* normals,
                  int last) {
  __shared__ Warp warp;
  const int who = blockIdx.x, j = lane();
  if (states[who].self.done) return;
  copy(warp.self, states[who].self);
  for (int i = j; i < side_of(warp.self, !last); i++)
    warp.solve.matrix[i][j] = warp.solve.matrix[j][i] = totals[who][triangular(i) + j];
  __syncwarp();
  advance(warp, normals[who], requests[who].bar, last);
  copy(states[who].self, warp.self);
}
