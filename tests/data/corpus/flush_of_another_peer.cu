// flushAsync and wait free the sources of puts to one peer.
//
// covers: flush-scope
// finding: race
// ranks: 3
// since: 2.30.3
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  *r.out = r.mine(0);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, sizeof(int), ncclGin_SignalInc{0});  // reported
  ncclGinRequest_t request;
  gin.flushAsync(r.world, kFault ? r.previous : r.next, &request);
  gin.wait(request);
  *r.out = 0;  // reported
  gin.waitSignal(ncclCoopThread(), 0, r.number);
  r.expect(*r.in == r.theirs(0));
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, 1, 0, job.stream>>>(job.round);
  return job.finish();
}
