// The reduce and copy helpers are loads and stores. They do not wait for the peers to be ready.
//
// covers: reduce-copy
// finding: race
// since: 2.29.7
#include "corpus.h"

__global__ void sum(Round r) {
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> barrier(cta, r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);  // reported
  __syncthreads();
  if (!kFault) barrier.sync(cta, cuda::memory_order_acq_rel);
  ncclLsaReduceSum(cta, r.outbox, 0, r.in, kWords, ncclTeamLsa(r.comm));  // reported
  __syncthreads();
  r.expect(r.in[i] == r.mine(i) + r.theirs(i));
}

int main() {
  Job job(lsa_needs(1));
  while (job.next_round()) sum<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
