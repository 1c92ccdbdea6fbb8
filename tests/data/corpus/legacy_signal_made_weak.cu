// ncclGin_SignalInc is strong only while the requirements ask for strong signals.
//
// covers: signal-strength-flag
// finding: race
// since: 2.30.5
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x, j = kWords + i;
  r.out[i] = r.mine(i);
  r.out[j] = r.mine(j);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
  gin.put(r.world, r.next, r.inbox, kBytes, r.outbox, kBytes, kBytes, arrived, {}, cta);
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[j] == r.theirs(j));
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(1);
  needs.ginStrongSignalsRequired = !kFault;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
