// Writes a tuned individual's best weights to its genes, and its scores.
#pragma once
#include "interpreter.cuh"
#include "least_squares.cuh"

static_assert(CASES <= Tile<2>::ROWS, "the cases are one tile");

// `rows` starts where the batch does.
__device__ __forceinline__ void report(Warp& warp, Rows rows, int cases, Gene* genes, Result& result) {
  Individual& self = warp.self;
  const int k = lane();
  const bool valid = self.loss < infinity();
  if (k == 0) result.loss = self.loss;
  if (k < MAX_FEATURES) {
    const bool present = valid && k < self.features;
    result.coef[k] = present ? self.coef[0][1 + k] : 0.f;
    result.importance[k] = present ? self.importance[k] : 0.f;
  }
  if (valid && k < self.weights) genes[self.place[k] / 2].w[self.place[k] % 2] = trial_weight(self, k) = self.best[k];
  __syncwarp();

  if (valid && cases) run_tile<2>(warp, rows, 0, false, false);
  __syncwarp();
  for (int row = k; row < CASES; row += LANES) {
    float error = 0;
    for (int output = 0; valid && row < cases && output < self.outputs; output++) {
      const float residual = warp.lines[(1 + self.features + output) * Tile<2>::PITCH + row];
      error += residual * residual;
    }
    result.errors[row] = error;
  }
}
