// Each kind of barrier has its own count, which must exceed the highest index used. The hybrid
// barrier's is barrierCount.
//
// covers: barrier-count
// finding: out-of-range
// since: 2.30.5
#include "corpus.h"

constexpr int kBlocks = 2;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclBarrierSession<ncclCoopCta> barrier(cta, ncclTeamTagWorld(), gin, blockIdx.x);  // reported
  const int i = blockIdx.x * kWords + threadIdx.x;
  const size_t at = blockIdx.x * kBytes;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, at, r.outbox, at, kBytes, {}, {}, cta);
  barrier.sync(cta, cuda::memory_order_acq_rel);  // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(0);
  needs.lsaBarrierCount = needs.railGinBarrierCount = kBlocks;
  needs.barrierCount = kFault ? 1 : kBlocks;
  Job job(needs);
  while (job.next_round()) exchange<<<kBlocks, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
