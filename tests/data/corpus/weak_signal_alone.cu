// A weak signal covers only the payload that it travels with. Sent alone, it publishes nothing.
//
// covers: weak-signal
// finding: race
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_WeakSignalInc arrived{0};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  if (kFault) {
    gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
    gin.signal(r.world, r.next, arrived, cta);
  } else {
    gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);
  }
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
