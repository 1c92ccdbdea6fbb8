// A GIN barrier delivers earlier puts only with the Put fence, though they often arrive without.
//
// covers: fence-level
// finding: race
// nodes: 2
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclGinBarrierSession<ncclCoopCta> barrier(cta, gin, ncclTeamTagRail(), 0);
  const ncclGinFenceLevel fence = kFault ? ncclGinFenceLevel::None : ncclGinFenceLevel::Put;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
  barrier.sync(cta, cuda::memory_order_acq_rel, fence);
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(0);
  needs.railGinBarrierCount = 1;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
