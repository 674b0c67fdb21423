// The hardware's sine of each value, and a product that is subnormal.
extern "C" __global__ void rough(float* values) {
  values[threadIdx.x] = threadIdx.x ? __sinf(values[threadIdx.x]) : values[0] * 0.25f;
}
