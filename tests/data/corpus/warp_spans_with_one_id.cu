// A span of warps syncs on the hardware barrier that its id names, so spans that run together need
// different ids.
//
// covers: warp-span-ids
// finding: misuse, divergence
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const unsigned half = threadIdx.x / kWords;
  const ncclCoopWarpSpan span(2 * half, 2, kFault ? 0 : half);
  const ncclGin_SignalInc arrived{half};
  const size_t at = half * kBytes;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, at, r.outbox, at, kBytes, arrived, {}, span);  // reported
  gin.waitSignal(span, half, r.number);                                            // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(span);  // reported
}

int main() {
  Job job(gin_needs(2));
  while (job.next_round()) exchange<<<1, 2 * kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
