// One pass of a program over a chunk of rows, into a Gram matrix in `warp.solve.matrix`.
//
// The lower triangle is cut into blocks, and a lane sums one block in registers. Where there are fewer
// blocks than lanes, the lanes also share out the tile's rows, in slices.
#pragma once
#include "interpreter.cuh"

#define EACH_CELL UNROLL for (int i = 0; i < BLOCK; i++) UNROLL for (int j = 0; j < BLOCK; j++)

using BlockSums = float[BLOCK][BLOCK];

struct Share {
  int bands, blocks, slices;  // blocks along a side, blocks in all, lanes to a block
  int band, across, slice;    // this lane's; it is idle if `slice == slices`

  __device__ __forceinline__ explicit Share(int side) {
    bands = (side + BLOCK - 1) / BLOCK;
    blocks = triangular(bands);
    slices = LANES / blocks;
    slice = lane() / blocks;
    for (band = 0, across = lane() % blocks; across > band;) across -= ++band;
  }
};

// Blocks at the edge read lines past the design matrix, into sums that nothing uses.
template <int R>
__device__ __forceinline__ void add_tile(const Warp& warp, const Share& share, int rows, BlockSums& sums) {
  BlockSums tile = {};  // short runs of float32 additions round less
  if (share.slice == share.slices) return;
  _Pragma("unroll 1") for (int row = 4 * share.slice; row < rows; row += 4 * share.slices) {
    Packet<4> left[BLOCK], right[BLOCK];
    UNROLL for (int k = 0; k < BLOCK; k++) {
      const int left_line = BLOCK * share.band + k, right_line = BLOCK * share.across + k;
      left[k] = *reinterpret_cast<const Packet<4>*>(&warp.lines[left_line * Tile<R>::PITCH + row]);
      right[k] = *reinterpret_cast<const Packet<4>*>(&warp.lines[right_line * Tile<R>::PITCH + row]);
    }
    UNROLL for (int k = 0; k < 4; k++) EACH_CELL tile[i][j] = fmaf(left[i].x[k], right[j].x[k], tile[i][j]);
  }
  EACH_CELL sums[i][j] += tile[i][j];
}

// Returns false, having done nothing, if the program does not fit in shared memory at R rows a lane.
template <int R>
__device__ __forceinline__ bool add_rows(Warp& warp, Rows rows, bool derive, bool find_centres,
                                         const Share& share, BlockSums& sums) {
  const int lines = max(side_of(warp.self, derive) + warp.self.waiting, BLOCK * share.bands);
  if (lines > Tile<R>::LINES || (derive && !CAN_DERIVE<R>)) return false;
  _Pragma("unroll 1") for (int offset = 0; offset < rows.count; offset += Tile<R>::ROWS) {
    run_tile<R>(warp, rows, offset, derive, find_centres && offset == 0);
    __syncwarp();
    add_tile<R>(warp, share, min(int(Tile<R>::ROWS), rows.count - offset), sums);
    __syncwarp();
  }
  return true;
}

__device__ __forceinline__ void accumulate(Warp& warp, Rows rows, bool derive, bool find_centres) {
  derive = derive && warp.self.weights > 0;
  const int side = side_of(warp.self, derive);
  const Share share(side);
  BlockSums sums = {};
  if (!add_rows<8>(warp, rows, derive, find_centres, share, sums) &&
      !add_rows<4>(warp, rows, derive, find_centres, share, sums))
    add_rows<2>(warp, rows, derive, find_centres, share, sums);

  EACH_CELL warp.solve.sums[i * BLOCK + j][lane()] = sums[i][j];
  __syncwarp();
  for (int i = lane(), j = lane(); i < side; i++) {
    const int block = triangular(i / BLOCK) + j / BLOCK, cell = i % BLOCK * BLOCK + j % BLOCK;
    double total = 0;
    for (int slice = 0; slice < share.slices; slice++) total += warp.solve.sums[cell][block + slice * share.blocks];
    warp.solve.matrix[i][j] = warp.solve.matrix[j][i] = total;
  }
  __syncwarp();
}
