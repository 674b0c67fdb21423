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
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

// These take the same float32 steps as the hardware, so they lose accuracy and range where it does.
inline float turns(float x) { return x * 0.15915494f; }
#define __sinf(x) float(sin(2 * M_PI * turns(x)))
#define __cosf(x) float(cos(2 * M_PI * turns(x)))
#define __fdividef(x, y) ((x) * (fabsf(y) > 0x1p126f ? 0.f : 1 / (y)))
#define __expf(x) exp2f((x) * 1.442695f)
#define __logf(x) (log2f(x) * 0.6931472f)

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
