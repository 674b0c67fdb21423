// Writes out a design's lines as out[line][row], in float64: a thread to a row. Every thread takes the same steps,
// so no warp diverges. The top of the stack is a register, and the rest is stack[slot][row].
#include "lines.cuh"
#include "nodes.cuh"

struct Step {  // `STEP` of `feat.backends.lines`, which defines them
  int op, children, slot, column;
  double w0, w1;
};

// Rounded before they are added, as on the host: a fused multiply and add would move ties across a threshold.
__device__ __forceinline__ double times(double a, double b) { return __dmul_rn(a, b); }

// sin(x + half_turns * pi). CUDA's `sin` would bring a stack frame, for angles that no formula has.
__device__ __forceinline__ double precise_sine(double x, double half_turns) {
  const double pi = 3.141592653589793, k = rint(x * (1 / pi) + half_turns), turns = k - half_turns;
  const double rest = fma(-turns, 1.2246467991473532e-16, fma(-turns, pi, x));
  return sinpi(rest * (rint(k / 2) == k / 2 ? 1 / pi : -1 / pi));
}

__device__ __forceinline__ double precise_value(int op, double a, double b, double c) {
  switch (op) {
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: case OP_AND: case OP_IF: return times(a, b);
    case OP_DIV: return a / b;
    case OP_EXP: return exp(a);
    case OP_SIN: return precise_sine(a, 0);
    case OP_COS: return precise_sine(a, 0.5);
    case OP_TANH: return tanh(a);
    case OP_RELU: return fmax(a, 0.0);
    case OP_LOG: return log(fabs(a));
    case OP_SQRT: return sqrt(fabs(a));
    case OP_SQUARE: return times(a, a);
    case OP_CUBE: return times(a * a, a);
    case OP_POW: return pow(fabs(a), b);
    case OP_LOGIT: return 1 / (1 + exp(-a));
    case OP_GAUSS: return exp((a - b) * (b - a));
    case OP_GAUSS2D: return exp(-0.5 * (a * a + b * b));
    case OP_STEP: return a > 0;
    case OP_SIGN: return double(a > 0) - double(a < 0);
    case OP_OR: return fmax(a, b);
    case OP_XOR: return fabs(a - b);
    case OP_NOT: return 1 - a;
    case OP_LT: case OP_SPLIT: return a < b;
    case OP_LE: return a <= b;
    case OP_GT: return a > b;
    case OP_GE: return a >= b;
    case OP_EQ: case OP_SPLIT_C: return a == b;
    case OP_ITE: return c > 0 ? a : b;
    default: return a;  // b2f and c2f
  }
}

// `columns` is [column][row], of float or double as `size` says.
ARRAY_KERNEL write_lines(const Step* __restrict__ steps, int count, const void* __restrict__ columns, int size, int rows,
                         double* __restrict__ stack, double* __restrict__ out) {
  const long long row = element(), stride = rows;
  if (row >= rows) return;
  double top = 0;
  for (int at = 0, line = 0; at < count; at++) {
    const Step step = steps[at];
    if (step.op == WRITE_STEP) {
      out[line++ * stride + row] = (top - step.w1) * step.w0;
    } else if (step.children) {
      const double c = step.children == 3 ? stack[step.slot * stride + row] : 0;
      const double a = times(step.w0, step.children == 1 ? top : stack[(step.slot + step.children - 2) * stride + row]);
      const double b = step.children == 1 ? step.w1 : times(step.w1, top);
      // Zero times an operand that is not finite is NaN, which every later node passes on.
      top = precise_value(step.op, a, b, c) + (a + b + c) * 0;
    } else {
      if (step.slot) stack[(step.slot - 1) * stride + row] = top;
      top = step.op == OP_BOOL_COLUMN || step.op == OP_CATEGORY_COLUMN ? 0 : step.w1;
      if (step.op != OP_CONSTANT && step.op != OP_BOOL_CONSTANT) top += item(columns, size, step.column * stride + row);
    }
  }
}
