// Nothing checks a signal's index, and the cells after the program's own belong to the barriers.
//
// covers: no-bounds-checks
// finding: out-of-range
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc from_me{static_cast<ncclGinSignal_t>(r.rank)};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, from_me, {}, cta);  // reported
  gin.waitSignal(cta, r.previous, r.number);                                    // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(kFault ? 1 : 2);
  needs.barrierCount = 1;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
