// Ends tuning on many chunks.
#include "report.cuh"

WARP_KERNEL finish(const float* columns, const float* goals, int pitch, int count,
                   const SavedIndividual* states, Gene* genes, Result* results, int cases) {
  __shared__ Warp warp;
  const long long who = blockIdx.x;
  copy(warp.self, states[who].self);
  report(warp, Rows{columns, goals, pitch, count}, cases, genes + who * MAX_GENES, results[who]);
}
