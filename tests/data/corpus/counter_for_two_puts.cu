// A counter says how many sources have been read, and not which.
//
// covers: counters
// finding: race
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_StrongSignalInc arrived{0};
  const ncclGin_WeakCounterInc first{0}, second{kFault ? 0 : 1};
  const int i = threadIdx.x, j = kWords + i;
  r.out[i] = r.mine(i);
  r.out[j] = r.mine(j);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, first, cta);  // reported
  gin.put(r.world, r.next, r.inbox, kBytes, r.outbox, kBytes, kBytes, arrived, second, cta);
  gin.waitCounter(cta, first.counter, kFault ? 2 * r.number - 1 : r.number);
  r.out[i] = 0;  // reported
  gin.waitCounter(cta, second.counter, kFault ? 2 * r.number : r.number);
  r.out[j] = 0;
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i) && r.in[j] == r.theirs(j));
}

int main() {
  ncclDevCommRequirements needs = gin_needs(1);
  needs.ginCounterCount = 2;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
