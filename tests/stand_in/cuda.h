// Just enough of CUDA for g++ to compile the kernels unchanged. `scheduler.cpp` runs them.
#pragma once
#include <math.h>
#include <string.h>

#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("shared_memory")))
#define __noinline__
#define __trap() __builtin_trap()
#define DYNAMIC_SHARED(Item, name) Item* const name = reinterpret_cast<Item*>(dynamic_shared)

extern char* dynamic_shared;

struct Dimension {
  unsigned x;
};
extern Dimension threadIdx, blockIdx, blockDim;

void __syncwarp();
double exchange(double value, int source_lane);  // a shuffle; as on a GPU, it orders no memory

template <class T>
T __shfl_sync(unsigned, T value, int lane) { return T(exchange(value, lane)); }
template <class T>
T __shfl_xor_sync(unsigned, T value, int mask) { return T(exchange(value, threadIdx.x % 32 ^ mask)); }

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline void atomicAdd(double* sum, double value) { *sum += value; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

// Each function is off by up to the bound in the CUDA C++ Programming Guide's tables, by an amount that
// its argument decides. The scheduler flushes subnormal numbers to zero, as CuPy has every kernel do.
inline double wobble(float x) { return int(__builtin_bit_cast(unsigned, x) * 0x9E3779B1u) * 0x1p-31; }  // -1 to 1

inline float off_by_ulps(float value, float x, double ulps) {
  const float off = __builtin_bit_cast(float, __builtin_bit_cast(int, value) + int(lround(wobble(x) * ulps)));
  return isnormal(value) && isnormal(off) ? off : value;
}

inline float fast_wave(double value, float x, double bound) {  // beyond pi, the error grows with the angle
  return float(value + wobble(x) * bound * fmax(fabs(x) / M_PI, 1));
}
inline float fast_exp(float x) { return off_by_ulps(float(exp(double(x))), x, 2 + floor(fmin(fabs(1.173 * x), 200))); }
inline float fast_log(float x) {
  const double value = log(double(x));
  return 0.5f <= x && x <= 2 ? float(value + wobble(x) * exp2(-21.41)) : off_by_ulps(float(value), x, 3);
}
inline float fast_divide(float x, float y) { return fabsf(y) > 0x1p126f ? x * 0.f : off_by_ulps(x / y, x + y, 2); }
inline float inexact(double function(double), float x, int ulps) { return off_by_ulps(float(function(x)), x, ulps); }

#define __sinf(x) fast_wave(sin(double(x)), x, exp2(-21.41))
#define __cosf(x) fast_wave(cos(double(x)), x, exp2(-21.19))
#define __dmul_rn(a, b) ((a) * (b))
#define sinpi(x) sin(M_PI * (x))
#define __expf(x) fast_exp(x)
#define __logf(x) fast_log(x)
#define __fdividef(x, y) fast_divide(x, y)
#define expf(x) inexact(exp, x, 2)
#define tanhf(x) inexact(tanh, x, 2)
#define atanf(x) inexact(atan, x, 2)
#define asinf(x) inexact(asin, x, 2)
#define sqrtf(x) inexact(sqrt, x, 1)

// A kernel's arguments are 8-byte slots. Its signature has a NumPy type code for each.
using Slot = unsigned long long;
template <class T> constexpr char code = 0;
template <class T> constexpr char code<T*> = 'L';
template <> inline constexpr char code<int> = 'i';
template <> inline constexpr char code<long long> = 'l';
template <> inline constexpr char code<float> = 'f';
template <> inline constexpr char code<double> = 'd';

template <class... Types>
const char* signature(void (*)(Types...)) {
  static const char codes[] = {code<Types>..., 0};
  return codes;
}

template <class... Types, size_t... I>
void call(void (*kernel)(Types...), Slot* slots, std::index_sequence<I...>) {
  kernel(*reinterpret_cast<Types*>(slots + I)...);
}

template <class... Types>
void call(void (*kernel)(Types...), Slot* slots) { call(kernel, slots, std::index_sequence_for<Types...>()); }

#define EXPORT_KERNEL(name)                                          \
  extern "C" void run_##name(Slot* slots) { call(name, slots); } \
  extern "C" const char* signature_##name() { return signature(name); }
