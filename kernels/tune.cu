// Evaluates, fits and tunes a whole generation on one chunk of rows: a warp to an individual.
#include "gram.cuh"
#include "least_squares.cuh"
#include "plan.cuh"
#include "report.cuh"

WARP_KERNEL tune(const float* columns, const float* goals, int pitch, int count, Gene* genes,
                 const Request* requests, Normal* normals, Result* results, int outputs, int steps, int cases) {
  __shared__ Warp warp;
  const long long who = blockIdx.x;
  const Rows rows{columns, goals, pitch, count};
  read_program(warp, genes + who * MAX_GENES, int(requests[who].length), outputs);
  for (int step = 0; !warp.self.done; step++) {
    accumulate(warp, rows, step < steps, step == 0);
    advance(warp, normals[who], requests[who].bar, step == steps);
  }
  report(warp, rows, cases, genes + who * MAX_GENES, results[who]);
}
