// A release barrier waits with relaxed loads. That is enough if the reading is left to the next
// kernel, whose start acquires, and not for a read in this one.
//
// covers: barrier-memory-order
// finding: race
#include "corpus.h"

__device__ void verify(const Round& r) {
  r.expect(r.in[threadIdx.x] == r.theirs(threadIdx.x));  // reported
}

__global__ void push(Round r) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next))[i] = r.mine(i);  // reported
  barrier.sync(ncclCoopCta(), cuda::memory_order_release);
  if (kFault) verify(r);
}

__global__ void consume(Round r) { verify(r); }

int main() {
  Job job(lsa_needs(1));
  while (job.next_round()) {
    push<<<1, kWords, 0, job.stream>>>(job.round);
    if (!kFault) consume<<<1, kWords, 0, job.stream>>>(job.round);
  }
  return job.finish();
}
