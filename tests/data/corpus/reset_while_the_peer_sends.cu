// A signal may be reset only when every increment has arrived and no peer has begun the next round.
//
// covers: reset
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  if (kFault && i == 0) gin.resetSignal(0);  // reported
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.waitSignal(cta, 0, 1);
  r.expect(r.in[i] == r.theirs(i));
  if (!kFault && i == 0) gin.resetSignal(0);
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
