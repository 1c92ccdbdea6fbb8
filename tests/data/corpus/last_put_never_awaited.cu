// A pipeline that reads each round what the round before sent leaves its last put on the way.
// Neither a flush nor a stream sync waits for it to land.
//
// covers: traffic-at-the-end
// finding: in-flight
#include "corpus.h"

__global__ void send_ahead(Round r, bool last) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  const size_t at = r.number * kBytes;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, at, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.flush(cta);
  if (last && !kFault) gin.waitSignal(cta, 0, r.number);
  if (--r.number == 0) return;
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[r.number * kWords + i] == r.theirs(i));
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) {
    send_ahead<<<1, kWords, 0, job.stream>>>(job.round, job.round.number == job.rounds);
  }
  return job.finish();
}
