// A wait acquires by default. A relaxed one sees the signal, and needs a fence to see its payload.
//
// covers: wait-acquires
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.waitSignal(ncclCoopThread(), 0, r.number, 64, cuda::memory_order_relaxed);
  if (!kFault) __threadfence_system();
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
