// What the kernels over whole arrays share. An array is values[line][row], and `pitch` is a line's length.
#pragma once

#define ARRAY_KERNEL extern "C" __global__ void
#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(Item, name) extern __shared__ Item name[]
#endif

__device__ __forceinline__ long long element() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }
