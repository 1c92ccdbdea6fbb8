// A grid rounded up to whole blocks has threads past the end of the array.
//
// covers: array-bounds
// finding: out-of-range
#include "corpus.h"

constexpr int kCount = kWords + 7;

__global__ void fill(Round r, int* data) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (kFault ? i <= kCount : i < kCount) data[i] = r.mine(i);  // reported
}

__global__ void verify(Round r, const int* data) {
  r.expect(data[threadIdx.x] == r.mine(threadIdx.x));
}

int main() {
  Job job;
  int* data;
  CHECK(cudaMalloc(&data, kCount * sizeof(int)));
  while (job.next_round()) {
    fill<<<2, kWords, 0, job.stream>>>(job.round, data);
    verify<<<1, kCount, 0, job.stream>>>(job.round, data);
  }
  CHECK(cudaFree(data));
  return job.finish();
}
