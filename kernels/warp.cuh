// What a warp holds while it works on one individual. A block is one warp, so no program waits for another.
#pragma once

constexpr int LANES = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int SIDE = MAX_TERMS + MAX_OUTPUTS;  // of the largest Gram matrix
constexpr int CELLS = SIDE * (SIDE + 1) / 2;   // of its lower triangle
static_assert(SIDE <= LANES, "a lane holds a column of the Gram matrix");

// The deepest stack is that of nested `ite`s, which leave two values waiting for every three genes.
constexpr int MAX_WAITING = 2 * (MAX_FEATURE_GENES - 1) / 3;
constexpr int ARENA = (SIDE + MAX_WAITING) * (2 * LANES + 4);  // floats: any individual, at two rows a lane

// Twelve warps to a multiprocessor leave each thread 168 registers, and about fill its shared memory.
#define WARP_KERNEL extern "C" __global__ void __launch_bounds__(LANES, 12)
#define UNROLL _Pragma("unroll")

struct Gene {  // `GENE` of feat.program.genome
  unsigned char op, tuned;
  short column;
  float w[2];
};

struct Request {  // `REQUEST` of the launcher
  double bar;     // like every loss here, a weighted sum and not a mean
  long long length;
};

struct Result {  // `RESULT` of the launcher
  double loss;
  float coef[MAX_FEATURES], importance[MAX_FEATURES], errors[CASES];
};

// A run of rows in global memory. `count` is a multiple of 32.
struct Rows {
  const float* columns;
  const float* goals;  // the roots of the row weights, then each target times them
  int pitch;           // from one column to the next
  int count;
};

// Tuned weights are numbered in postfix order, so those of a subtree are a range: the first operand's
// start at `first`, the second's at `second`, and the node's own at `own`.
struct alignas(16) Instruction {
  unsigned char op, tuned;
  short column;
  unsigned char first, second, own;
  unsigned char ends;  // 1 + the feature that this node is the root of, or 0
  float w[2];
};

struct alignas(16) Individual {
  Instruction code[MAX_GENES + 1];  // with the weights on trial; the spare one is only prefetched
  double loss, damping, rounding;   // at the best weights so far
  int length, features, outputs, weights;
  int waiting;  // the most values that lie under the top of the stack
  int done;
  float centre[MAX_FEATURES], importance[MAX_FEATURES];
  float coef[MAX_OUTPUTS][MAX_FEATURES + 1];  // the intercept, then the centred features
  float best[MAX_TERMS];
  unsigned char place[MAX_TERMS];  // each tuned weight's gene times two, plus one for W1
  unsigned char owner[MAX_TERMS];  // and its feature
};
static_assert(sizeof(Individual) <= STATE_BYTES, "the launcher leaves too little room");

union SavedIndividual {
  Individual self;
  char room[STATE_BYTES];
};

// The Gauss-Newton system at an individual's best weights. Each lane reads back only its own column.
using Normal = double[MAX_TERMS][LANES];
using Matrix = double[LANES][LANES + 1];
using Triangle = double[CELLS];

constexpr int BLOCK = 5;  // a lane sums BLOCK x BLOCK cells of the Gram matrix

struct Warp {
  Individual self;
  union alignas(16) {
    float lines[ARENA];  // during a pass: the design matrix of a tile of rows, then the stack buffer
    struct {             // between passes
      Matrix matrix;
      float sums[BLOCK * BLOCK][LANES + 1];
    } solve;
    struct {  // while a program is read
      unsigned char root[MAX_GENES], start[MAX_GENES], depth[MAX_GENES];
    } plan;
  };
};

__device__ __forceinline__ int lane() { return threadIdx.x; }
__device__ __forceinline__ int triangular(int n) { return n * (n + 1) / 2; }
__device__ __forceinline__ double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

// The design matrix has the intercept, the features, the residuals and any derivatives, in that order.
__device__ __forceinline__ int side_of(const Individual& self, bool derive) {
  return 1 + self.features + self.outputs + (derive ? self.weights : 0);
}

// The same on every lane, and added in a fixed order.
template <class Number>
__device__ __forceinline__ Number warp_sum(Number value) {
  UNROLL for (int distance = LANES / 2; distance; distance /= 2)
    value += __shfl_xor_sync(ALL_LANES, value, distance);
  return value;
}

__device__ __forceinline__ void copy(Individual& to, const Individual& from) {
  struct alignas(16) Piece {
    int words[4];
  };
  __syncwarp();
  for (int i = lane(); i < int(sizeof(Individual) / sizeof(Piece)); i += LANES)
    reinterpret_cast<Piece*>(&to)[i] = reinterpret_cast<const Piece*>(&from)[i];
  __syncwarp();
}
