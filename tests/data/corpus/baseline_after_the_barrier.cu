// A baseline must be read before the barrier that lets the senders go. Read later, it can include
// this round's increment, and the wait is then for one that never comes.
//
// covers: baseline
// finding: deadlock, race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclBarrierSession<ncclCoopCta> barrier(cta, ncclTeamTagWorld(), gin, 0);
  const int i = threadIdx.x;
  if (kFault) barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
  const uint64_t baseline = gin.readSignal(0);  // reported
  if (!kFault) barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0}, {}, cta);
  gin.waitSignal(cta, 0, baseline + 1);  // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(1);
  needs.barrierCount = 1;
  Job job(needs);
  job.rounds = 16;  // the hang needs an unlucky round
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
