// Arrivals and plain waits leave the shadow alone, so it must be raised for every increment since
// creation. One left behind by the warm-up makes each later wait return a round early.
//
// covers: shadow, shadow-count
// finding: race
#include "corpus.h"

__global__ void exchange(Round r, bool warm_up) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  if (i == 0 && !(kFault && warm_up)) gin.increaseSignalShadow(0, 1);
  if (warm_up) {
    gin.waitSignal(cta, 0, 1);
  } else {
    gin.waitSignalMeetShadow(cta, 0);
  }
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, job.round.number == 1);
  return job.finish();
}
