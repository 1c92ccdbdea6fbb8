// A fence covers its own thread's stores and those that it has synchronised with. So before the
// block meets, every thread must fence, and not just the one that will raise the flag.
//
// covers: lsa-flags
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  int* remote = static_cast<int*>(ncclGetPeerPointer(r.inbox, 0, r.next));
  volatile int *remote_flag = remote + kWords, *flag = r.in + kWords;
  const int i = threadIdx.x;
  remote[i] = r.mine(i);  // reported
  if (!kFault || i == 0) __threadfence_system();
  __syncthreads();
  if (i == 0) {
    *remote_flag = 1;
    while (*flag == 0) continue;
    __threadfence_system();
    r.in[kWords] = 0;
  }
  __syncthreads();
  r.expect(r.in[i] == r.theirs(i));  // reported
}

int main() {
  Job job;
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
