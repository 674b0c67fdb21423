// Levenberg-Marquardt on an individual's weights, with the coefficients projected out, in float64.
// It is the method of `feat.backends.cpu.tune`. Lane k looks after column k, term k and weight k.
#pragma once
#include "warp.cuh"

// Regresses the other columns of a symmetric matrix on `pivot`; or zeroes it if it is under `floor`.
// After sweeping a set of pivots, their block holds minus its inverse, their rows against the other
// columns hold the coefficients, and the rest holds the residuals' products.
__device__ inline void sweep(Matrix& matrix, int side, int pivot, double floor) {
  const int k = lane();
  const bool kept = matrix[pivot][pivot] > floor;
  const double inverse = kept ? 1 / matrix[pivot][pivot] : 0;
  const double coef = kept && k < side ? matrix[pivot][k] * inverse : 0;
  if (kept && k < side && k != pivot)
    for (int i = 0; i < side; i++)
      if (i != pivot) matrix[i][k] -= matrix[pivot][i] * coef;
  __syncwarp();
  if (k < side) matrix[pivot][k] = matrix[k][pivot] = k == pivot ? -inverse : coef;
  __syncwarp();
}

struct Fit {
  double loss;
  double rounding;  // the part of the loss that allows for float32 sums
};

// Sweeps the intercept and the features.
__device__ inline Fit fit_coefficients(const Individual& self, Matrix& gram, int side) {
  const int k = lane(), terms = 1 + self.features;
  const double diagonal = k < terms ? gram[k][k] : 0;
  if (!(warp_sum(diagonal) < infinity())) return {infinity(), 0};
  const double centre = 0 < k && k < terms ? self.centre[k - 1] : 0;
  const double floor = k ? ALIASED * diagonal + FLAT * gram[0][0] * centre * centre : 0;
  for (int term = 0; term < terms; term++) sweep(gram, side, term, __shfl_sync(ALL_LANES, floor, term));

  double loss = 0, rounding = 0;
  for (int residual = terms; residual < terms + self.outputs; residual++) {
    loss += gram[residual][residual] < 0 ? 0 : gram[residual][residual];  // fmax would hide a NaN
    if (k < terms) rounding += ROUNDING * gram[residual][k] * gram[residual][k] * diagonal;
  }
  rounding = warp_sum(rounding);
  return {loss + rounding, rounding};
}

__device__ __forceinline__ float& trial_weight(Individual& self, int p) {
  return self.code[self.place[p] / 2].w[self.place[p] % 2];
}

// Makes the weights on trial the best, and their coefficients with them.
__device__ inline void accept(Individual& self, const Matrix& swept) {
  const int k = lane(), terms = 1 + self.features;
  if (k < terms) {
    double squares = 0;
    for (int output = 0; output < self.outputs; output++) {
      const double coef = self.coef[output][k] + swept[terms + output][k];
      self.coef[output][k] = float(coef);
      squares += coef * coef;
    }
    if (k) self.importance[k - 1] = swept[k][k] < 0 ? float(squares / -swept[k][k]) : 0.f;
  }
  if (k < self.weights) self.best[k] = trial_weight(self, k);
  __syncwarp();
}

// Keeps the system that steps from the best weights solve. Its last row is the right-hand side.
__device__ inline void keep_normal(const Individual& self, const Matrix& swept, Normal& normal) {
  const int k = lane(), count = self.weights, residuals = 1 + self.features, first = side_of(self, false);
  if (k >= count) return;
  const int mine = 1 + self.owner[k];
  double right = 0;
  for (int output = 0; output < self.outputs; output++)
    right += self.coef[output][mine] * swept[residuals + output][first + k];
  normal[count][k] = right;
  for (int p = 0; p < count; p++) {
    double product = 0;
    for (int output = 0; output < self.outputs; output++)
      product += double(self.coef[output][mine]) * self.coef[output][1 + self.owner[p]];
    normal[p][k] = product * swept[first + p][first + k];
  }
}

// Puts a damped Gauss-Newton step from the best weights on trial. Returns its predicted gain.
__device__ inline double propose(Individual& self, const Normal& normal, Matrix& system, double damping) {
  const int k = lane(), count = self.weights;
  double diagonal = 0;
  __syncwarp();
  if (k < count) {
    for (int p = 0; p <= count; p++) system[p][k] = normal[p][k];
    system[k][count] = system[count][k];
    diagonal = system[k][k];
    system[k][k] *= 1 + damping;
  }
  if (k == count) system[count][count] = 0;
  __syncwarp();
  for (int p = 0; p < count; p++)
    sweep(system, count + 1, p, ROUNDING * fabs(__shfl_sync(ALL_LANES, diagonal, p)));
  if (k < count) trial_weight(self, k) = float(self.best[k] + system[count][k]);
  return -system[count][count];
}

// Judges the pass whose Gram matrix is in `warp.solve.matrix`, then sets up another or sets `done`.
__device__ inline void advance(Warp& warp, Normal& normal, double bar, bool last) {
  Individual& self = warp.self;
  Matrix& matrix = warp.solve.matrix;
  double loss = self.loss, damping = self.damping, rounding = self.rounding;
  const Fit fit = fit_coefficients(self, matrix, side_of(self, !last));
  if (fit.loss < loss) {
    loss = fit.loss;
    rounding = fit.rounding;
    damping *= DAMPING_DOWN;
    accept(self, matrix);
    if (!last) keep_normal(self, matrix, normal);
  } else {
    damping = damping * DAMPING_UP + FIRST_DAMPING;
  }
  bool done = last || !(loss < infinity());
  if (!done) {
    const double gain = propose(self, normal, matrix, damping) + rounding;
    done = gain < CONVERGED * loss || loss - OPTIMISM * gain > bar;
  }
  __syncwarp();
  if (lane() == 0) {
    self.loss = loss;
    self.damping = damping;
    self.rounding = rounding;
    self.done = done;
  }
  __syncwarp();
}
