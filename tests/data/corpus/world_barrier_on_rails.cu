// A GIN barrier for the world needs a connection between every two ranks.
//
// covers: barrier-count, rail-connections
// finding: misuse
// nodes: 2
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);
  ncclGinBarrier(cta, gin, ncclTeamTagWorld(), 0);
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job;
  ncclDevCommRequirements needs = gin_needs(0);
  needs.worldGinBarrierCount = 1;
  if (kFault) needs.ginConnectionType = NCCL_GIN_CONNECTION_RAIL;
  CHECK(ncclDevCommCreate(job.comm, &needs, &job.round.comm));  // reported
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
