// A barrier holds back only the peers' blocks with the same index. Their other blocks can raise a
// shared signal before this block has read its baseline.
//
// covers: baseline-per-block
// finding: deadlock, race
#include "corpus.h"

constexpr int kBlocks = 2;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclBarrierSession<ncclCoopCta> barrier(cta, ncclTeamTagWorld(), gin, blockIdx.x);
  const ncclGin_SignalInc arrived{kFault ? 0 : blockIdx.x};
  const int i = blockIdx.x * kWords + threadIdx.x;
  const size_t at = blockIdx.x * kBytes;
  const uint64_t baseline = gin.readSignal(arrived.signal);  // reported
  barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, at, r.outbox, at, kBytes, arrived, {}, cta);
  gin.waitSignal(cta, arrived.signal, baseline + (kFault ? kBlocks : 1));  // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(kBlocks);
  needs.barrierCount = kBlocks;
  Job job(needs);
  job.rounds = 16;  // the hang needs an unlucky round
  while (job.next_round()) exchange<<<kBlocks, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
