// Runs the program of some `Values` (feat.backends.values) in float64: a block to a line and a run of rows.
// A thread holds a few rows, which amortises the dispatch. The top of the stack is in registers, and the rest
// is in shared memory. Every thread of a block takes the same steps, so no warp diverges.
#include "elements.cuh"
#include "nodes.cuh"

#define EACH_OWN_ROW _Pragma("unroll") for (int r = 0; r < THREAD_ROWS; r++)

struct Line {
  long long start, stop, place;
  double factor;
};

union Word {
  double number;
  long long whole;
};

struct Step {
  short op, form;
  int size;  // of a loaded item in bytes, or of the table that follows in words
  Word first, second;
};

enum Form { TOP_ONE, ONE_TOP, BELOW_TOP, TOP_BELOW };

__device__ __noinline__ double any_node(int op, double a, double b) {
#define VALUE_CASE(OP, name, children, hiding) \
  case OP_##OP:                                \
    return name##_value(Operands<double>{a, b, a});
  switch (op) { NODE_TABLE(VALUE_CASE) }
  __trap();
  return 0;
}

FUNCTION double looked_up(const double* table, int length, double x) {
  return 0 <= x && x < length ? table[int(x)] : 0;
}

FUNCTION double binned(const double* cuts, int length, double x) {
  int below = 0;
  for (int left = length; left; left /= 2) below += cuts[below + (left - 1) / 2] <= x ? (left + 1) / 2 : 0;
  return below;
}

// Writes rows `first` to `first + rows` as out[line][row], with zeros from there up to `pitch`.
ARRAY_KERNEL compute(const double* __restrict__ words, int lines, long long first, int rows, char* __restrict__ out,
                     long long pitch, int size) {
  DYNAMIC_SHARED(double, stack);
  // Neighbouring blocks read the same rows, which the cache then serves.
  const int which = blockIdx.x % lines, row = blockIdx.x / lines * (COMPUTE_THREADS * THREAD_ROWS) + threadIdx.x;
  const Line line = reinterpret_cast<const Line*>(words)[which];
  double top[THREAD_ROWS] = {};
  int depth = 0;
  for (int at = int(line.start); at < line.stop; at += sizeof(Step) / 8) {
    const Step step = *reinterpret_cast<const Step*>(words + at);
    double* below = stack + (depth - 2) * (THREAD_ROWS * COMPUTE_THREADS) + threadIdx.x;
    if (step.op == LOAD || step.op == OP_CONSTANT) {
      if (depth++) EACH_OWN_ROW below[(THREAD_ROWS + r) * COMPUTE_THREADS] = top[r];
      const char* source = reinterpret_cast<const char*>(step.first.whole + line.place * step.second.whole);
#define LOAD_AS(Item) \
  EACH_OWN_ROW top[r] = reinterpret_cast<const Item*>(source)[first + min(row + r * COMPUTE_THREADS, rows - 1)]
      if (step.op == OP_CONSTANT) EACH_OWN_ROW top[r] = step.second.number;
      else if (step.size == 8) LOAD_AS(double);
      else if (step.size == 4) LOAD_AS(float);
      else LOAD_AS(unsigned char);
    } else if (step.op < 0) {
      const double* table = words + at + sizeof(Step) / 8 + line.place * step.first.whole;
      const int length = int(step.second.whole);
      EACH_OWN_ROW top[r] = step.op == LOOKUP ? looked_up(table, length, top[r]) : binned(table, length, top[r]);
      at += step.size;
    } else {
      double a[THREAD_ROWS], b[THREAD_ROWS];
      const bool swapped = step.form == ONE_TOP || step.form == BELOW_TOP;
      EACH_OWN_ROW {
        const double other = step.form >= BELOW_TOP ? below[r * COMPUTE_THREADS] : 1;
        // Rounded before they are added, as on the host: a fused multiply and add would move ties across a threshold.
        a[r] = __dmul_rn(step.first.number, swapped ? other : top[r]);
        b[r] = __dmul_rn(step.second.number, swapped ? top[r] : other);
      }
      depth -= step.form >= BELOW_TOP;
      // Zero times an operand that is not finite is NaN, which every later node passes on.
      if (step.op == OP_ADD) EACH_OWN_ROW top[r] = a[r] + b[r];
      else if (step.op == OP_MUL) EACH_OWN_ROW top[r] = a[r] * b[r];
      else if (step.op == OP_RELU) EACH_OWN_ROW top[r] = fmax(a[r], 0.0) + a[r] * 0;
      else if (step.op == OP_SPLIT) EACH_OWN_ROW top[r] = (a[r] < b[r]) + a[r] * 0;
      else EACH_OWN_ROW top[r] = any_node(step.op, a[r], b[r]) + (a[r] + b[r]) * 0;
    }
  }
  EACH_OWN_ROW if (const int own = row + r * COMPUTE_THREADS; own < pitch) {
    const double value = own < rows ? top[r] * line.factor : 0;
    if (size == 8) reinterpret_cast<double*>(out)[which * pitch + own] = value;
    else if (size == 4) reinterpret_cast<float*>(out)[which * pitch + own] = float(value);
    else reinterpret_cast<unsigned char*>(out)[which * pitch + own] = (unsigned char)value;
  }
}
