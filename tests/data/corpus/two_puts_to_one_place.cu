// Two puts can land in either order, even from one thread to one address. The second wins only if
// the first is known to have arrived.
//
// covers: no-order-between-puts
// finding: race
#include "corpus.h"

constexpr ncclGinSignal_t kDraftSent = 0, kDraftSeen = 1, kFinalSent = 2;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  r.out[kWords + i] = -r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, kBytes, kBytes, {}, {}, cta);  // reported
  if (!kFault) {
    gin.signal(r.world, r.next, ncclGin_SignalInc{kDraftSent}, cta);
    gin.waitSignal(cta, kDraftSent, r.number);
    gin.signal(r.world, r.previous, ncclGin_SignalInc{kDraftSeen}, cta);
    gin.waitSignal(cta, kDraftSeen, r.number);
  }
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
  gin.signal(r.world, r.next, ncclGin_SignalInc{kFinalSent}, cta);
  gin.waitSignal(cta, kFinalSent, r.number);
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(3));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
