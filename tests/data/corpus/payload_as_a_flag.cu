// The bytes of a put land in any order, so its last word is no flag. Poll a signal: readSignal is
// an acquiring load by the thread that calls it.
//
// covers: no-order-within-a-put, read-signal
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  const volatile int* last = r.in + kWords - 1;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  if (kFault) {
    while (*last != r.theirs(kWords - 1)) continue;
    __threadfence_system();
  } else {
    while (gin.readSignal(0) < r.number) continue;
  }
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
