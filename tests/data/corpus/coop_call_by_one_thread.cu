// Every member of a coop must make the call.
//
// covers: whole-coop, divergence
// finding: divergence
#include "corpus.h"

using Issuer = std::conditional_t<kFault, ncclCoopCta, ncclCoopThread>;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclGin_SignalInc arrived{0};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  __syncthreads();
  if (i == 0) {
    gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, Issuer());  // reported
  }
  gin.waitSignal(ncclCoopCta(), 0, r.number);  // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(ncclCoopCta());
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
