// A tile in shared memory needs a barrier after it is read as well as after it is written.
//
// covers: shared-memory
// finding: race
#include "corpus.h"

__global__ void reverse_tiles(Round r) {
  __shared__ int tile[kWords];
  const int i = threadIdx.x, mirror = kWords - 1 - i;
  for (int first = 0; first < 2 * kWords; first += kWords) {
    tile[i] = r.mine(first + i);  // reported
    __syncthreads();
    r.expect(tile[mirror] == r.mine(first + mirror));  // reported
    if (!kFault) __syncthreads();
  }
}

int main() {
  Job job;
  while (job.next_round()) reverse_tiles<<<2, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
