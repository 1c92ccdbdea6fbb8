// A put only schedules a transfer. Even one to the sender itself has not arrived until its signal
// says so, flushed or not.
//
// covers: put-is-asynchronous, flush-is-local
// finding: race
#include "corpus.h"

__global__ void copy(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.rank, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.flush(cta);
  if (!kFault) gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.mine(i));  // reported
  if (kFault) gin.waitSignal(cta, 0, r.number);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) copy<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
