// Every rank must sync on a barrier equally often, however much it has to send.
//
// covers: barrier-rounds
// finding: deadlock
#include "corpus.h"

__device__ int chunks_of(int rank) { return rank + 1; }

__global__ void exchange(Round r) {
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> barrier(cta, r.comm, ncclTeamTagLsa(), 0);
  int* remote = static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next));
  const int steps = chunks_of(kFault ? r.rank : r.world.nRanks - 1);
  for (int chunk = 0; chunk < steps; ++chunk) {
    const int i = chunk * kWords + threadIdx.x;
    if (chunk < chunks_of(r.rank)) remote[i] = r.mine(i);
    barrier.sync(cta, cuda::memory_order_acq_rel);  // reported
    if (chunk < chunks_of(r.previous)) r.expect(r.in[i] == r.theirs(i));
  }
}

int main() {
  Job job(lsa_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
