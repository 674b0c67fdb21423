// Every node's value, with its derivative beside it. `feat.program.nodes` defines them.
//
// A node is a function of two weighted operands, a = W0 * first and b = W1 * second; `c` is the
// condition of `ite`. Capitalised limits and constants in these sources are -D options of the launcher.
#pragma once

template <class Number>  // float for populations, and double for whole models
struct Operands {
  Number a, b, c;
};

struct Slopes {
  float by_a, by_b;
};

#define FUNCTION __device__ __forceinline__
#define VALUE(name) template <class Number> FUNCTION Number name##_value(Operands<Number> x)
#define SLOPES(name) FUNCTION Slopes name##_slopes([[maybe_unused]] Operands<float> x, [[maybe_unused]] float v)
#define NO_SLOPES(name) SLOPES(name) { return {0, 0}; }

// The hardware's sine is good to 4e-7 on [-pi, pi] only. Two pi is split into a float and the rest.
FUNCTION float within_pi(float x) {
  const float turns = rintf(x * 0.15915494f);
  return fmaf(turns, 1.7484555e-7f, fmaf(turns, -6.2831855f, x));
}
// That error is absolute, so it would swamp the sine of a small angle, under a logarithm or a division.
FUNCTION float sine(float x) {
  const float square = x * x;
  return square < 0.01f ? fmaf(x * square, -0.1666f, x) : __sinf(within_pi(x));
}
FUNCTION float cosine(float x) { return __cosf(within_pi(x)); }
FUNCTION float exponential(float x) { return __expf(x); }
FUNCTION float log_abs(float x) { return __logf(fabsf(x)); }
FUNCTION float root_abs(float x) { return sqrtf(fabsf(x)); }
FUNCTION float hyperbolic(float x) { return tanhf(x); }
FUNCTION float arc_tangent(float x) { return atanf(x); }
FUNCTION float arc_sine(float x) { return asinf(x); }
// Two instructions where `/` takes seven. It is 0 for a denominator above 8e37.
FUNCTION float ratio(float x, float y) { return __fdividef(x, y); }

// sin(x + half_turns * pi). CUDA's `sin` would bring a stack frame, for angles that no formula has.
FUNCTION double sine(double x, double half_turns = 0) {
  const double pi = 3.141592653589793, k = rint(x * (1 / pi) + half_turns), turns = k - half_turns;
  const double rest = fma(-turns, 1.2246467991473532e-16, fma(-turns, pi, x));
  return sinpi(rest * (rint(k / 2) == k / 2 ? 1 / pi : -1 / pi));
}
FUNCTION double cosine(double x) { return sine(x, 0.5); }
FUNCTION double exponential(double x) { return exp(x); }
FUNCTION double log_abs(double x) { return log(fabs(x)); }
FUNCTION double root_abs(double x) { return sqrt(fabs(x)); }
FUNCTION double hyperbolic(double x) { return tanh(x); }
FUNCTION double arc_tangent(double x) { return atan(x); }
FUNCTION double arc_sine(double x) { return asin(x); }
FUNCTION double ratio(double x, double y) { return x / y; }

VALUE(column) { return x.a + x.b; }
SLOPES(column) { return {1, 1}; }

VALUE(bool_column) { return x.a; }
NO_SLOPES(bool_column)

VALUE(category_column) { return x.a; }
NO_SLOPES(category_column)

VALUE(constant) { return x.b; }
NO_SLOPES(constant)

VALUE(bool_constant) { return x.b; }
NO_SLOPES(bool_constant)

VALUE(add) { return x.a + x.b; }
SLOPES(add) { return {1, 1}; }

VALUE(sub) { return x.a - x.b; }
SLOPES(sub) { return {1, -1}; }

VALUE(mul) { return x.a * x.b; }
SLOPES(mul) { return {x.b, x.a}; }

VALUE(div) { return ratio(x.a, x.b); }
SLOPES(div) { return {ratio(1.f, x.b), ratio(-v, x.b)}; }

VALUE(exp) { return exponential(x.a); }
SLOPES(exp) { return {v, 0}; }

VALUE(sin) { return sine(x.a); }
SLOPES(sin) { return {cosine(x.a), 0}; }

VALUE(cos) { return cosine(x.a); }
SLOPES(cos) { return {-sine(x.a), 0}; }

VALUE(tanh) { return hyperbolic(x.a); }
SLOPES(tanh) { return {1 - v * v, 0}; }

VALUE(relu) { return fmax(x.a, Number(0)); }
SLOPES(relu) { return {float(x.a > 0), 0}; }

VALUE(log) { return log_abs(x.a); }
SLOPES(log) { return {ratio(1.f, x.a), 0}; }

VALUE(sqrt) { return root_abs(x.a); }
SLOPES(sqrt) { return {ratio(v, 2 * x.a + (x.a == 0)), 0}; }

VALUE(square) { return x.a * x.a; }
SLOPES(square) { return {2 * x.a, 0}; }

VALUE(cube) { return x.a * x.a * x.a; }
SLOPES(cube) { return {3 * x.a * x.a, 0}; }

VALUE(pow) { return exponential(x.b == 0 ? 0 : x.b * log_abs(x.a)); }
SLOPES(pow) {
  const float base = x.a + (x.a == 0);
  return {ratio(x.b * v, base), v * log_abs(base)};
}

VALUE(logit) { return ratio(Number(1), 1 + exponential(-x.a)); }
SLOPES(logit) { return {v * (1 - v), 0}; }

VALUE(gauss) { return exponential((x.a - x.b) * (x.b - x.a)); }
SLOPES(gauss) { return {2 * (x.b - x.a) * v, 2 * (x.a - x.b) * v}; }

VALUE(gauss2d) { return exponential((x.a * x.a + x.b * x.b) / -2); }
SLOPES(gauss2d) { return {-x.a * v, -x.b * v}; }

VALUE(step) { return x.a > 0; }
NO_SLOPES(step)

VALUE(sign) { return (x.a > 0) - (x.a < 0); }
NO_SLOPES(sign)

VALUE(b2f) { return x.a; }
NO_SLOPES(b2f)

VALUE(c2f) { return x.a; }
NO_SLOPES(c2f)

VALUE(both) { return x.a * x.b; }
NO_SLOPES(both)

VALUE(either) { return fmax(x.a, x.b); }
NO_SLOPES(either)

VALUE(only_one) { return fabs(x.a - x.b); }
NO_SLOPES(only_one)

VALUE(opposite) { return 1 - x.a; }
NO_SLOPES(opposite)

VALUE(lt) { return x.a < x.b; }
NO_SLOPES(lt)

VALUE(le) { return x.a <= x.b; }
NO_SLOPES(le)

VALUE(gt) { return x.a > x.b; }
NO_SLOPES(gt)

VALUE(ge) { return x.a >= x.b; }
NO_SLOPES(ge)

VALUE(eq) { return x.a == x.b; }
NO_SLOPES(eq)

VALUE(if) { return x.a * x.b; }
SLOPES(if) { return {0, x.a}; }

VALUE(ite) { return x.c > 0 ? x.a : x.b; }
SLOPES(ite) { return {x.c, 1 - x.c}; }

VALUE(split) { return x.a < x.b; }
NO_SLOPES(split)

VALUE(split_c) { return x.a == x.b; }
NO_SLOPES(split_c)

VALUE(arctan) { return arc_tangent(x.a); }
SLOPES(arctan) { return {ratio(1.f, 1 + x.a * x.a), 0}; }

VALUE(arcsin) { return arc_sine(x.a); }
SLOPES(arcsin) {
  const float squared_cosine = (1 - x.a) * (1 + x.a);
  return {ratio(root_abs(squared_cosine), squared_cosine + (squared_cosine == 0)), 0};
}

// Whether a node's value can be finite when an operand is not, as tanh(inf) is.
enum Hiding { SHOWS, HIDES };

// In the order of `Op`: its name, its functions (C++ reserves and, or, xor and not), its children.
#define NODES_BEFORE_TABLES(NODE)                  \
  NODE(COLUMN, column, 0, SHOWS)                   \
  NODE(BOOL_COLUMN, bool_column, 0, SHOWS)         \
  NODE(CATEGORY_COLUMN, category_column, 0, SHOWS) \
  NODE(CONSTANT, constant, 0, SHOWS)               \
  NODE(BOOL_CONSTANT, bool_constant, 0, SHOWS)     \
  NODE(ADD, add, 2, SHOWS)                         \
  NODE(SUB, sub, 2, SHOWS)                         \
  NODE(MUL, mul, 2, SHOWS)                         \
  NODE(DIV, div, 2, HIDES)                         \
  NODE(EXP, exp, 1, HIDES)                         \
  NODE(SIN, sin, 1, SHOWS)                         \
  NODE(COS, cos, 1, SHOWS)                         \
  NODE(TANH, tanh, 1, HIDES)                       \
  NODE(RELU, relu, 1, HIDES)                       \
  NODE(LOG, log, 1, SHOWS)                         \
  NODE(SQRT, sqrt, 1, SHOWS)                       \
  NODE(SQUARE, square, 1, SHOWS)                   \
  NODE(CUBE, cube, 1, SHOWS)                       \
  NODE(POW, pow, 2, HIDES)                         \
  NODE(LOGIT, logit, 1, HIDES)                     \
  NODE(GAUSS, gauss, 1, HIDES)                     \
  NODE(GAUSS2D, gauss2d, 2, HIDES)                 \
  NODE(STEP, step, 1, HIDES)                       \
  NODE(SIGN, sign, 1, HIDES)                       \
  NODE(B2F, b2f, 1, SHOWS)                         \
  NODE(C2F, c2f, 1, SHOWS)                         \
  NODE(AND, both, 2, SHOWS)                        \
  NODE(OR, either, 2, HIDES)                       \
  NODE(XOR, only_one, 2, SHOWS)                    \
  NODE(NOT, opposite, 1, SHOWS)                    \
  NODE(LT, lt, 2, HIDES)                           \
  NODE(LE, le, 2, HIDES)                           \
  NODE(GT, gt, 2, HIDES)                           \
  NODE(GE, ge, 2, HIDES)                           \
  NODE(EQ, eq, 2, HIDES)                           \
  NODE(IF, if, 2, SHOWS)                           \
  NODE(ITE, ite, 3, HIDES)                         \
  NODE(SPLIT, split, 1, HIDES)                     \
  NODE(SPLIT_C, split_c, 1, HIDES)
#define NODES_AFTER_TABLES(NODE) \
  NODE(ARCTAN, arctan, 1, HIDES) \
  NODE(ARCSIN, arcsin, 1, SHOWS)
#define NODE_TABLE(NODE) NODES_BEFORE_TABLES(NODE) NODES_AFTER_TABLES(NODE)

#define NODE_NAME(OP, name, children, hiding) OP_##OP,
enum Op { NODES_BEFORE_TABLES(NODE_NAME) OP_EFFECT, OP_CURVE, OP_BAND, NODES_AFTER_TABLES(NODE_NAME) };

// Two bits a node, so that looking up an arity needs neither memory nor a branch.
#define NODE_BIT(OP, children, bit) | (unsigned long long)(children >> bit & 1) << OP_##OP
#define NODE_LOW_BIT(OP, name, children, hiding) NODE_BIT(OP, children, 0)
#define NODE_HIGH_BIT(OP, name, children, hiding) NODE_BIT(OP, children, 1)
__device__ __forceinline__ int arity(int op) {
  constexpr unsigned long long low = 0 NODE_TABLE(NODE_LOW_BIT), high = 0 NODE_TABLE(NODE_HIGH_BIT);
  return int(low >> op & 1) + 2 * int(high >> op & 1);
}
