// Whole models' sums over the rows, in float64. `feat.backends.sums` defines them.
//
// Each chunk of rows leaves a partial sum, and `add_parts` adds those in order. There are no atomics.
#pragma once
#include "elements.cuh"
#include "warp.cuh"

__device__ __forceinline__ double item(const void* values, int size, long long place) {
  return size == 8 ? static_cast<const double*>(values)[place] : static_cast<const float*>(values)[place];
}

struct Line {  // `LINE` of the launcher
  const double* values;  // null for zeros
  double shift;          // for an effect, whose values are levels, the first level's column

  __device__ __forceinline__ double operator[](int row) const { return (values ? values[row] : 0) + shift; }
  // An effect's column for this row, or -1.
  __device__ __forceinline__ int place(int row) const { return values[row] < 0 ? -1 : int(values[row] + shift); }
};
