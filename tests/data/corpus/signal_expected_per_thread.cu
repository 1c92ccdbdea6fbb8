// However wide its coop, a put is one transfer and raises its signal once.
//
// covers: one-transfer-per-coop
// finding: deadlock
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0}, {}, cta);
  gin.waitSignal(cta, 0, r.number * (kFault ? cta.size() : 1));  // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
