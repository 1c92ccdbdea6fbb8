// Contexts are not ordered with each other. A signal covers only the puts on its own.
//
// covers: no-order-across-contexts
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin data(r.comm, 0), control(r.comm, kFault ? 1 : 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  data.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
  data.flush(cta);
  control.signal(r.world, r.next, ncclGin_SignalInc{0}, cta);
  control.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));  // reported
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
