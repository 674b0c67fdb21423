// The design that the interpreter is measured against: a launch for each node of each program, on a stack
// in global memory. It calls the product's own node functions, and does no fit.
#include "elements.cuh"
#include "nodes.cuh"

ARRAY_KERNEL one_node(int op, float w0, float w1, const float* first, const float* second,
                      const float* condition, float* out, int rows) {
  const long long i = element();
  if (i >= rows) return;
  const Operands<float> x{first ? w0 * first[i] : w0, second ? w1 * second[i] : w1, condition ? condition[i] : 0.f};
#define ONE_NODE_CASE(OP, name, children, hiding) \
  case OP_##OP:                                   \
    out[i] = name##_value(x);                     \
    break;
  switch (op) { NODE_TABLE(ONE_NODE_CASE) }
}
