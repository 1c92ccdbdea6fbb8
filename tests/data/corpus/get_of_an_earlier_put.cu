// A get is not ordered after a put, even one from the same coop to the same place. Only the peer
// can say that the put has arrived.
//
// covers: get
// finding: race
// since: 2.30.3
#include "corpus.h"

constexpr ncclGinSignal_t kArrived = 0, kReply = 1;

__global__ void read_back(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{kArrived};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.flush(cta);
  if (!kFault) {
    gin.waitSignal(cta, kArrived, r.number);
    gin.signal(r.world, r.previous, ncclGin_SignalInc{kReply}, cta);
    gin.waitSignal(cta, kReply, r.number);
  }
  gin.get(r.world, r.next, r.inbox, 0, r.outbox, kBytes, kBytes, cta);  // reported
  gin.flush(cta);
  r.expect(r.out[kWords + i] == r.mine(i));
  gin.waitSignal(cta, kArrived, r.number);
}

int main() {
  Job job(gin_needs(2));
  while (job.next_round()) read_back<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
