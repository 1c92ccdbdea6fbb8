// Asynchronous copies into shared memory.
#include <cuda_pipeline.h>

#include "device.h"

constexpr int kThreads = 64, kWords = 4 * kThreads, kRounds = 5;

// Two batches are under way at once, and each thread reads what another has copied.
__global__ void in_batches(const int* from) {
  __shared__ alignas(16) int stages[2][kWords];
  const int own = 4 * threadIdx.x, other = kWords - 1 - own;
  for (int round = -1; round < kRounds; ++round) {
    const int next = round + 1;
    if (next < kRounds) {
      __pipeline_memcpy_async(&stages[next % 2][own], from + next * kWords + own, 16);
    }
    __pipeline_commit();
    if (round < 0) continue;
#ifdef TOO_EARLY
    __pipeline_wait_prior(2);
#else
    __pipeline_wait_prior(1);
#endif
    __syncthreads();
    EXPECT(stages[round % 2][other] == small(1, round * kWords + other));
#ifndef FAULT
    __syncthreads();
#endif
  }
}

__global__ void sizes_and_zeros(const int* from) {
  __shared__ alignas(16) int to[8];
  for (int& each : to) each = 9;
  __pipeline_memcpy_async(to, from, 16, 8);
  __pipeline_memcpy_async(to + 4, from + 4, 8);
  __pipeline_memcpy_async(to + 6, from + 6, 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  for (int i = 0; i < 7; ++i) EXPECT(to[i] == (i / 2 == 1 ? 0 : small(1, i)));
  EXPECT(to[7] == 9);
}

int main() {
  const Array<int> from(small_numbers<int>(1, kRounds * kWords));
  in_batches<<<2, kThreads>>>(from.data);
  collect();
  sizes_and_zeros<<<1, 1>>>(from.data);
  collect();
  return verdict();
}
