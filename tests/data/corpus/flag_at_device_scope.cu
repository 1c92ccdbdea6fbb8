// Release and acquire at device scope stop at the edge of the GPU. A flag for a peer needs system
// scope. The race is on the flag as much as on the data, so either may be named.
//
// covers: lsa-flags
// finding: race
#include "corpus.h"

using Flag = cuda::atomic_ref<int, kFault ? cuda::thread_scope_device : cuda::thread_scope_system>;

__global__ void exchange(Round r) {
  int* remote = static_cast<int*>(ncclGetPeerPointer(r.inbox, 0, r.next));
  const int i = threadIdx.x;
  remote[i] = r.mine(i);  // reported
  __syncthreads();
  if (i == 0) {
    Flag(remote[kWords]).store(r.number, cuda::memory_order_release);                  // reported
    while (Flag(r.in[kWords]).load(cuda::memory_order_acquire) != r.number) continue;  // reported
  }
  __syncthreads();
  r.expect(r.in[i] == r.theirs(i));  // reported
}

int main() {
  Job job;
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
