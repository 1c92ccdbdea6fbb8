// A program that has waived strong signals may not use one.
//
// covers: signal-strength-flag
// finding: misuse
// since: 2.30.5
#include "corpus.h"

using Signal = std::conditional_t<kFault, ncclGin_StrongSignalInc, ncclGin_WeakSignalInc>;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, Signal{0}, {}, cta);  // reported
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(1);
  needs.ginStrongSignalsRequired = false;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
