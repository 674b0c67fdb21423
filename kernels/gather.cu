// Adds up each individual's Gram matrices in the order of the rows: a thread to a cell.
#include "warp.cuh"

extern "C" __global__ void gather(const SavedIndividual* states, const Triangle* partials, Triangle* totals,
                                  int individuals, int chunk_count, int derive) {
  const long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x, who = thread / CELLS;
  if (who >= individuals || states[who].self.done) return;
  const int cell = int(thread % CELLS);
  if (cell >= triangular(side_of(states[who].self, derive))) return;
  double total = 0;
  _Pragma("unroll 16") for (int chunk = 0; chunk < chunk_count; chunk++)
    total += partials[(long long)chunk * individuals + who][cell];
  totals[who][cell] = total;
}
