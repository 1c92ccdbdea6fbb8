// A flush acts on one context.
//
// covers: flush-scope, put-is-asynchronous
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 1);
  const ncclCoopCta cta;
  const ncclSymPtr<int> to(r.inbox, 0), from(r.outbox, 0);
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, to, from, kWords, ncclGin_SignalInc{0}, {}, cta);  // reported
  ncclGin(r.comm, kFault ? 0 : 1).flush(cta);
  r.out[i] = 0;  // reported
  gin.waitSignal(cta, 0, r.number);
  r.expect(to.localPtr()[i] == r.theirs(i));
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
