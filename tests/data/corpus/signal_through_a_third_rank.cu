// A signal to one peer says nothing of puts to another, so news passed on by a third rank can
// overtake the data.
//
// covers: no-order-across-peers
// finding: race
// ranks: 3
#include "corpus.h"

constexpr int kSender = 0, kRelay = 1, kReceiver = 2;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  if (r.rank == kSender) {
    r.out[i] = r.mine(i);
    gin.put(r.world, kReceiver, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);  // reported
    gin.signal(r.world, kFault ? kRelay : kReceiver, ncclGin_SignalInc{0}, cta);
    gin.flush(cta);
  } else if (r.rank == kReceiver) {
    gin.waitSignal(cta, 0, r.number);
    r.expect(r.in[i] == r.word(kSender, i));  // reported
  } else if (kFault) {
    gin.waitSignal(cta, 0, r.number);
    gin.signal(r.world, kReceiver, ncclGin_SignalInc{0}, cta);
  }
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
