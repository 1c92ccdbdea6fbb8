// The next round's put may not start until the receiver has said that it is done reading.
//
// covers: destination-reuse
// finding: race
#include "corpus.h"

constexpr ncclGinSignal_t kArrived = 0, kRead = 1;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{kArrived}, read{kRead};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.waitSignal(cta, kArrived, r.number);
  if (kFault) gin.signal(r.world, r.previous, read, cta);
  r.expect(r.in[i] == r.theirs(i));  // reported
  if (!kFault) gin.signal(r.world, r.previous, read, cta);
  gin.waitSignal(cta, kRead, r.number);
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(2));
  while (job.next_round(Pace::free)) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
