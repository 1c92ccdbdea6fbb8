// All threads of a block must reach the same __syncthreads. In a strided loop over a ragged length,
// some leave for the next one early.
//
// covers: divergence
// finding: divergence
#include "corpus.h"

constexpr int kCount = kWords + 7;

__global__ void fill(Round r) {
  const int end = kFault ? kCount : 2 * kWords;
  for (int i = threadIdx.x; i < end; i += kWords) {
    if (i < kCount) r.out[i] = r.mine(i);
    __syncthreads();  // reported
  }
  __syncthreads();  // reported
  const int mirror = kCount - 1 - threadIdx.x;
  r.expect(r.out[mirror] == r.mine(mirror));
}

int main() {
  Job job;
  while (job.next_round()) fill<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
