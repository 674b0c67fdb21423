// The stack-buffer interpreter: a warp runs one program over a tile of rows, and leaves the tile's design
// matrix in shared memory. Each lane holds R rows, which amortises the dispatch, and touches no others.
#pragma once
#include "nodes.cuh"
#include "warp.cuh"

#define EACH_ROW UNROLL for (int r = 0; r < R; r++)

template <int N>
struct alignas(4 * N) Packet {
  float x[N];
};

template <int R>
struct Values {
  float x[R];
  __device__ __forceinline__ float& operator[](int r) { return x[r]; }
  __device__ __forceinline__ float operator[](int r) const { return x[r]; }
};

// A lane's share of a tile. A line of shared memory holds one value for each of the tile's rows.
template <int R>
struct Tile {
  static constexpr int WIDTH = R < 4 ? R : 4, PACKETS = R / WIDTH;
  static constexpr int ROWS = R * LANES;
  static constexpr int PITCH = ROWS + 4;  // neighbouring lines start in different banks
  static constexpr int LINES = ARENA / PITCH;

  Warp& warp;
  const Rows rows;
  const int offset;

  __device__ __forceinline__ int position(int packet) const { return (packet * LANES + lane()) * WIDTH; }
  __device__ __forceinline__ bool inside(int packet) const { return offset + position(packet) < rows.count; }

  __device__ __forceinline__ Values<R> load(int line) const {
    Values<R> values;
    UNROLL for (int p = 0; p < PACKETS; p++) unpack(&warp.lines[line * PITCH + position(p)], p, values);
    return values;
  }

  __device__ __forceinline__ void store(int line, const Values<R>& values) const {
    UNROLL for (int p = 0; p < PACKETS; p++) {
      Packet<WIDTH> packet;
      UNROLL for (int k = 0; k < WIDTH; k++) packet.x[k] = values[p * WIDTH + k];
      *reinterpret_cast<Packet<WIDTH>*>(&warp.lines[line * PITCH + position(p)]) = packet;
    }
  }

  // Past the last row, a lane repeats the first rows, which can make no valid program invalid.
  __device__ __forceinline__ Values<R> fetch(const float* table, int column) const {
    Values<R> values;
    const float* start = table + (long long)column * rows.pitch;
    UNROLL for (int p = 0; p < PACKETS; p++) unpack(start + (inside(p) ? offset + position(p) : 0), p, values);
    return values;
  }

  // Those repeats have no weight.
  __device__ __forceinline__ Values<R> goal(int column) const {
    Values<R> values = fetch(rows.goals, column);
    EACH_ROW values[r] = inside(r / WIDTH) ? values[r] : 0.f;
    return values;
  }

  __device__ __forceinline__ static void unpack(const float* from, int p, Values<R>& values) {
    const Packet<WIDTH> packet = *reinterpret_cast<const Packet<WIDTH>*>(from);
    UNROLL for (int k = 0; k < WIDTH; k++) values[p * WIDTH + k] = packet.x[k];
  }
};

// Eight rows a lane leave no registers for derivatives.
template <int R>
constexpr bool CAN_DERIVE = R <= 4;

template <int R>
struct Interpreter {
  const Tile<R> tile;
  const int bottom;  // the stack buffer's first line
  const Values<R> roots;
  int depth = 0;      // of the stack, whose top is in registers
  float invalid = 0;  // NaN once an operand that a node could hide has not been finite
  Values<R> top = {};

  // What the chain rule needs of a node: its operands before they are weighted, and its slopes.
  struct Local {
    Values<R> first, second, by_a, by_b;
  };

  template <int OP, int CHILDREN, Hiding HIDING, float value(Operands<float>),
            Slopes slopes(Operands<float>, float)>
  __device__ __forceinline__ void run(const Instruction& node, bool live, Local& local) {
    Values<R> first, second, condition = {};
    EACH_ROW first[r] = CHILDREN == 1 ? top[r] : 1.f;
    EACH_ROW second[r] = CHILDREN > 1 ? top[r] : 1.f;
    if (OP <= OP_CATEGORY_COLUMN) first = tile.fetch(tile.rows.columns, node.column);
    if (CHILDREN == 0 && depth) tile.store(bottom + depth - 1, top);
    if (CHILDREN > 1) first = tile.load(bottom + depth - 2);
    if (CHILDREN > 2) condition = tile.load(bottom + depth - 3);
    depth += 1 - CHILDREN;

    Operands<float> x[R];
    EACH_ROW {
      x[r] = {node.w[0] * first[r], node.w[1] * second[r], condition[r]};
      top[r] = value(x[r]);
      if (HIDING == HIDES) {  // zero times a number that is not finite is NaN
        invalid = fmaf(x[r].a, 0.f, invalid);
        if (CHILDREN > 1 || r == 0) invalid = fmaf(x[r].b, 0.f, invalid);
        if (CHILDREN > 2) invalid = fmaf(x[r].c, 0.f, invalid);
      }
    }
    if (!live) return;
    local.first = first;
    local.second = second;
    EACH_ROW {
      const Slopes both = slopes(x[r], top[r]);
      local.by_a[r] = both.by_a;
      local.by_b[r] = both.by_b;
    }
  }

  __device__ __forceinline__ void dispatch(const Instruction& node, bool live, Local& local) {
    // The switch compiles to a tree of branches, which the commonest node skips.
    if (__builtin_expect(node.op == OP_COLUMN, 1))
      return run<OP_COLUMN, 0, SHOWS, column_value<float>, column_slopes>(node, live, local);
#define NODE_CASE(OP, name, children, hiding) \
  case OP_##OP:                               \
    return run<OP_##OP, children, hiding, name##_value<float>, name##_slopes>(node, live, local);
    switch (node.op) { NODE_TABLE(NODE_CASE) }
  }

  // Derivatives go forward in place, so no tape is kept: a weight's line starts at its node, and every
  // node above multiplies the lines of its operands' weights by its slope.
  __device__ __forceinline__ void chain(const Instruction& node, const Local& local, int derivatives) {
    scale(derivatives + node.first, derivatives + node.second, local.by_a, node.w[0]);
    scale(derivatives + node.second, derivatives + node.own, local.by_b, node.w[1]);
    if (node.tuned & 1) start(derivatives + node.own, local.by_a, local.first);
    if (node.tuned & 2) start(derivatives + node.own + (node.tuned & 1), local.by_b, local.second);
  }

  __device__ __forceinline__ void scale(int line, int stop, const Values<R>& slope, float weight) {
    _Pragma("unroll 1") for (; line < stop; line++) {
      Values<R> derivative = tile.load(line);
      EACH_ROW derivative[r] *= slope[r] * weight;
      tile.store(line, derivative);
    }
  }

  __device__ __forceinline__ void start(int line, Values<R> slope, const Values<R>& operand) {
    EACH_ROW slope[r] *= operand[r] * roots[r];
    tile.store(line, slope);
  }

  // Taking off the mean of the batch's first 32 rows keeps the float32 Gram matrix well conditioned.
  __device__ __forceinline__ void end_feature(int feature, bool find_centre) {
    float& centre = tile.warp.self.centre[feature];
    if (find_centre) {
      float sum = 0;
      UNROLL for (int r = 0; r < Tile<R>::WIDTH; r++) sum += top[r];
      sum = warp_sum(tile.position(0) < LANES ? sum : 0.f);
      if (lane() == 0) centre = sum / LANES;
      __syncwarp();
    }
    const float shift = centre;
    EACH_ROW top[r] = (top[r] - shift) * roots[r];
    tile.store(1 + feature, top);
    depth = 0;
  }

  // An invalid program spoils the intercept's line, and with it the Gram matrix.
  __device__ __forceinline__ void end_tile() {
    const Individual& self = tile.warp.self;
    Values<R> intercept = roots;
    intercept[0] += invalid;
    tile.store(0, intercept);
    const int terms = 1 + self.features, fitted = self.loss < infinity() ? terms : 0;
    for (int output = 0; output < self.outputs; output++) {
      Values<R> residual = tile.goal(1 + output);
      _Pragma("unroll 1") for (int term = 0; term < fitted; term++) {
        const Values<R> line = tile.load(term);
        const float coef = self.coef[output][term];
        EACH_ROW residual[r] -= coef * line[r];
      }
      tile.store(terms + output, residual);
    }
  }
};

// Fills the design matrix for the rows from `offset` on, each times the root of its weight.
template <int R>
__device__ __forceinline__ void run_tile(Warp& warp, Rows rows, int offset, bool derive, bool find_centres) {
  const Individual& self = warp.self;
  const Tile<R> tile{warp, rows, offset};
  Interpreter<R> interpreter{tile, side_of(self, derive), tile.goal(0)};
  const int length = self.length, derivatives = side_of(self, false);
  Instruction next = self.code[0];
  _Pragma("unroll 1") for (int i = 0; i < length; i++) {
    const Instruction node = next;
    next = self.code[i + 1];
    const bool live = CAN_DERIVE<R> && derive && (node.tuned || node.own > node.first);
    typename Interpreter<R>::Local local;
    interpreter.dispatch(node, live, local);
    if (live) interpreter.chain(node, local, derivatives);
    if (node.ends) interpreter.end_feature(node.ends - 1, find_centres);
  }
  interpreter.end_tile();
}
