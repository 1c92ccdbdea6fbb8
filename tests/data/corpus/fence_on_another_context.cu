// A barrier's fence covers the context that it was given, unless it was given them all.
//
// covers: fence-contexts
// finding: race
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 1);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
  if (kFault) {
    ncclGinBarrier(cta, ncclGin(r.comm, 0), ncclTeamTagWorld(), 0);
  } else {
    ncclGinBarrier(cta, ncclGinAllContexts(r.comm), ncclTeamTagWorld(), 0);
  }
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(0);
  needs.worldGinBarrierCount = 1;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
