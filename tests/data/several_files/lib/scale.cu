#include "math/scale.h"

__global__ void scale_kernel(const float* from, float* to, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) to[i] = FACTOR * from[i];
}

void scale(const float* from, float* to, int count, cudaStream_t stream) {
  scale_kernel<<<blocks_for(count), THREADS, 0, stream>>>(from, to, count);
}
