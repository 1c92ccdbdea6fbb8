// A signal covers the puts before it, putValue among them, and none after it. putValue has no
// source to protect, so it needs no flush.
//
// covers: put-value, strong-signal
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclGin_SignalInc arrived{0};
  if (kFault) gin.putValue(r.world, r.next, r.inbox, 0, r.mine(0), arrived);
  gin.putValue(r.world, r.next, r.inbox, sizeof(int), r.mine(1));  // reported
  if (!kFault) gin.putValue(r.world, r.next, r.inbox, 0, r.mine(0), arrived);
  gin.waitSignal(ncclCoopThread(), 0, r.number);
  r.expect(r.in[0] == r.theirs(0));
  r.expect(r.in[1] == r.theirs(1));  // reported
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, 1, 0, job.stream>>>(job.round);
  return job.finish();
}
