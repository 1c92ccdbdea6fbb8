// cudaMemset returns before it has run, and non-blocking streams do not wait for it. It can wipe
// out what a peer writes after the hosts have met.
//
// covers: streams-and-events
// finding: race
#include "corpus.h"

__global__ void push(Round r) {
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetPeerPointer(r.inbox, 0, r.next))[i] = r.mine(i);  // reported
}

__global__ void verify(Round r) { r.expect(r.in[threadIdx.x] == r.theirs(threadIdx.x)); }

int main() {
  Job job;
  while (job.next_round()) {
    if (kFault) CHECK(cudaMemset(job.round.in, 0, kBytes));  // reported
    if (!kFault) CHECK(cudaMemsetAsync(job.round.in, 0, kBytes, job.stream));
    job.settle();
    push<<<1, kWords, 0, job.stream>>>(job.round);
    job.settle();
    verify<<<1, kWords, 0, job.stream>>>(job.round);
  }
  return job.finish();
}
