// What a get fetches is there only after a flush, or a barrier with the Get fence.
//
// covers: get, fence-level
// finding: race
// since: 2.30.5
#include "corpus.h"

__global__ void fetch(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclGinBarrierSession<ncclCoopCta> barrier(cta, gin, ncclTeamTagWorld(), 0);
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::None);
  gin.get(r.world, r.previous, r.outbox, 0, r.inbox, 0, kBytes, cta);  // reported
  if (kFault) {
    barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Put);
  } else if (r.number % 2 == 0) {
    barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Get);
  } else {
    gin.flush(cta);
  }
  r.expect(r.in[i] == r.theirs(i));  // reported
}

int main() {
  ncclDevCommRequirements needs = gin_needs(0);
  needs.worldGinBarrierCount = 1;
  Job job(needs);
  while (job.next_round()) fetch<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
