// A flush frees the source and no more, and an LSA barrier knows nothing of GIN traffic. Together
// they still do not deliver a put.
//
// covers: flush-is-local, no-order-with-lsa
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> barrier(cta, r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
  gin.flush(cta);
  if (kFault) {
    barrier.sync(cta, cuda::memory_order_acq_rel);
  } else {
    gin.signal(r.world, r.next, ncclGin_SignalInc{0}, cta);
    gin.waitSignal(cta, 0, r.number);
  }
  r.expect(r.in[i] == r.theirs(i));  // reported
}

int main() {
  ncclDevCommRequirements needs = gin_needs(1);
  needs.lsaBarrierCount = 1;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
