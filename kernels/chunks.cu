// The Gram matrix of each individual on each chunk of rows: a warp to a pair.
#include "gram.cuh"

WARP_KERNEL chunks(const float* columns, const float* goals, int pitch, int count,
                   const SavedIndividual* states, Triangle* partials, int individuals, int chunk_rows, int derive) {
  __shared__ Warp warp;
  // Neighbouring warps read the same rows, which the cache then serves.
  const int who = blockIdx.x % individuals, start = blockIdx.x / individuals * chunk_rows;
  if (states[who].self.done) return;
  copy(warp.self, states[who].self);
  accumulate(warp, Rows{columns + start, goals + start, pitch, min(chunk_rows, count - start)}, derive, false);
  for (int i = lane(); i < side_of(warp.self, derive); i++)
    partials[blockIdx.x][triangular(i) + lane()] = warp.solve.matrix[i][lane()];
}
