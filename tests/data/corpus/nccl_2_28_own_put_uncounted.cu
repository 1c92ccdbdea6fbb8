// An all-to-all as NCCL 2.28 spells it, when the world could still use the rail's barrier handle.
// A rank's put to itself raises the signal too, so a count of the peers alone is one short.
//
// covers: nccl-2.28, baseline, barrier-handle
// finding: race
// ranks: 3
// no card: an NCCL that can share a card refuses zero-filled requirements
#include "corpus.h"

__global__ void all_to_all(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclGinBarrierSession<ncclCoopCta> barrier(cta, gin, r.world, r.comm.railGinBarrier, 0);
  const ncclGin_SignalInc arrived{0};
  const int ranks = r.world.nRanks, i = threadIdx.x;
  const uint64_t baseline = gin.readSignal(0);
  for (int peer = 0; peer < ranks; ++peer) r.out[peer * kWords + i] = r.mine(peer * kWords + i);
  barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
  if (const size_t to = r.rank * kBytes; i < ranks) {
    gin.put(r.world, i, r.inbox, to, r.outbox, i * kBytes, kBytes, arrived);  // reported
  }
  gin.waitSignal(cta, 0, baseline + (kFault ? ranks - 1 : ranks));
  for (int peer = 0; peer < ranks; ++peer) {
    r.expect(r.in[peer * kWords + i] == r.word(peer, r.rank * kWords + i));  // reported
  }
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = {};
  needs.ginForceEnable = true;
  needs.ginContextCount = needs.ginSignalCount = needs.railGinBarrierCount = 1;
  Job job(needs);
  while (job.next_round(Pace::free)) all_to_all<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
