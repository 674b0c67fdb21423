// One fault of each kind that the stand-in must catch. Fault 0 is none.
extern "C" __global__ void faulty(int* out, int fault) {
  __shared__ int values[32];
  const int lane = threadIdx.x;
  values[lane + (fault == 1)] = lane;
  if (fault == 2) __shfl_sync(~0u, lane, 0);
  else if (fault != 3 || lane) __syncwarp();
  out[lane + (fault == 4)] = values[31 - lane];
  if (fault == 5) *reinterpret_cast<long long*>(out + 1) = 0;
}
