// Each context has its own signals, so the waiter must use the sender's context.
//
// covers: signals-per-context
// finding: deadlock
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin sending(r.comm, 1), waiting(r.comm, kFault ? 0 : 1);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  sending.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0}, {}, cta);
  waiting.waitSignal(cta, 0, r.number);  // reported
  r.expect(r.in[i] == r.theirs(i));
  sending.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
