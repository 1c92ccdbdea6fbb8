// A volatile flag orders nothing by itself. It needs a system fence before the store and another
// after the load.
//
// covers: lsa-flags
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  int* remote = static_cast<int*>(ncclGetPeerPointer(r.inbox, 0, r.next));
  volatile int *remote_flag = remote + kWords, *flag = r.in + kWords;
  const int i = threadIdx.x;
  remote[i] = r.mine(i);  // reported
  __syncthreads();
  if (i == 0) {
    __threadfence_system();
    *remote_flag = r.number;
    while (*flag != r.number) continue;
    if (!kFault) __threadfence_system();
  }
  __syncthreads();
  r.expect(r.in[i] == r.theirs(i));  // reported
}

int main() {
  Job job;
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
