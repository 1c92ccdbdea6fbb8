// A GIN barrier takes a signal for each member of its team. The rail's handle has too few for the
// world as soon as a node holds two ranks.
//
// covers: barrier-handle
// finding: out-of-range, misuse
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGinBarrierHandle handle = kFault ? r.comm.railGinBarrier : r.comm.worldGinBarrier;
  ncclGinBarrierSession<ncclCoopCta> barrier(cta, gin, r.world, handle, 0);  // reported
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);
  barrier.sync(cta, cuda::memory_order_acq_rel);  // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(0);
  needs.railGinBarrierCount = needs.worldGinBarrierCount = 1;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
