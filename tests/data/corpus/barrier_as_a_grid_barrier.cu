// A barrier joins one block of each rank. It does not order what the other blocks wrote.
//
// covers: barrier-joins-one-coop, block-order
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> barrier(cta, r.comm, ncclTeamTagLsa(), blockIdx.x);
  const int i = blockIdx.x * kWords + threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next))[i] = r.mine(i);  // reported
  barrier.arrive(cta, cuda::memory_order_release);
  const int j = (kFault ? 1 - blockIdx.x : blockIdx.x) * kWords + kWords - 1 - threadIdx.x;
  barrier.wait(cta, cuda::memory_order_acquire);
  r.expect(r.in[j] == r.theirs(j));  // reported
}

int main() {
  Job job(lsa_needs(2));
  while (job.next_round()) exchange<<<2, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
