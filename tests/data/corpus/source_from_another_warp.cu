// A put syncs only its own coop. What other threads wrote to the source must be ordered before it.
//
// covers: source-written-first
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopWarp warp;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);  // reported
  if (!kFault) __syncthreads();
  if (i < 32) {
    gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, warp);  // reported
    gin.flush(warp);
  }
  gin.waitSignal(ncclCoopCta(), 0, r.number);
  r.expect(r.in[i] == r.theirs(i));
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
