// Starts tuning on many chunks: reads each program, and finds the centres that all its chunks share.
#include "interpreter.cuh"
#include "plan.cuh"

WARP_KERNEL begin(const float* columns, const float* goals, int pitch, int count, const Gene* genes,
                  const Request* requests, SavedIndividual* states, int outputs) {
  __shared__ Warp warp;
  const long long who = blockIdx.x;
  read_program(warp, genes + who * MAX_GENES, int(requests[who].length), outputs);
  if (!warp.self.done) run_tile<2>(warp, Rows{columns, goals, pitch, count}, 0, false, true);
  copy(states[who].self, warp.self);
}
