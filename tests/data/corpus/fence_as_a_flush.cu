// The Put fence delivers the puts that others made to this rank. It does not free this rank's own
// sources.
//
// covers: fence-leaves-sources
// finding: race
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclGinBarrierSession<ncclCoopCta> barrier(cta, gin, ncclTeamTagWorld(), 0);
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
  barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Put);
  r.expect(r.in[i] == r.theirs(i));
  if (!kFault) gin.flush(cta);
  r.out[i] = 0;  // reported
}

int main() {
  ncclDevCommRequirements needs = gin_needs(0);
  needs.worldGinBarrierCount = 1;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
