// The plain array kernels give a thread to each element of their output.
#pragma once

#define ARRAY_KERNEL extern "C" __global__ void

__device__ __forceinline__ long long element() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }
