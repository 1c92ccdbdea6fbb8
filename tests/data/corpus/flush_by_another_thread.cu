// A flush frees the sources of puts made by its own coop's threads, and of no others.
//
// covers: flush-scope
// finding: race
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  __syncthreads();
  if (i == 32) {
    gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0});  // reported
  }
  __syncthreads();
  if (!kFault) gin.flush(cta);
  if (kFault && i == 0) gin.flush(ncclCoopThread());
  __syncthreads();
  r.out[i] = 0;  // reported
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
