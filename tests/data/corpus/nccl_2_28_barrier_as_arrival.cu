// NCCL 2.28 has one fence level, which delivers nothing, so every put needs a signal. It also wraps
// a context's index, and its hybrid barrier is the way to meet the whole world.
//
// covers: nccl-2.28, fence-level, context-count
// finding: race
// ranks: 4
// nodes: 2
// no card: an NCCL that can share a card refuses zero-filled requirements
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 5);
  const ncclCoopCta cta;
  ncclBarrierSession<ncclCoopCta> barrier(cta, ncclTeamTagWorld(), gin, 0);
  const ncclGin_SignalInc arrived{0};
  const ncclGin_CounterInc consumed{0};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, consumed, cta);  // reported
  gin.waitCounter(cta, 0, r.number);
  if (!kFault) gin.waitSignal(cta, 0, r.number);
  if (kFault) barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
  r.expect(r.in[i] == r.theirs(i));  // reported
  barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
}

int main() {
  ncclDevCommRequirements needs = {};
  needs.ginContextCount = 2;
  needs.ginSignalCount = needs.ginCounterCount = needs.barrierCount = 1;
  Job job(needs);
  while (job.next_round(Pace::free)) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
