// Raising a shadow is atomic only within a block, so one block must do it for all.
//
// covers: shadow
// finding: race
#include "corpus.h"

constexpr int kBlocks = 2;

__global__ void send(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = blockIdx.x * kWords + threadIdx.x;
  const size_t at = blockIdx.x * kBytes;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, at, r.outbox, at, kBytes, ncclGin_SignalInc{0}, {}, cta);
  if (kFault ? threadIdx.x == 0 : i == 0) {
    gin.increaseSignalShadow(0, kFault ? 1 : kBlocks);  // reported
  }
  gin.flush(cta);
}

__global__ void receive(Round r) {
  ncclGin(r.comm, 0).waitSignalMeetShadow(ncclCoopCta(), 0);
  r.expect(r.in[threadIdx.x] == r.theirs(threadIdx.x));
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) {
    send<<<kBlocks, kWords, 0, job.stream>>>(job.round);
    receive<<<1, kBlocks * kWords, 0, job.stream>>>(job.round);
  }
  return job.finish();
}
