// An acquire barrier arrives with relaxed stores. That is enough for what an earlier kernel wrote,
// since its end released it, and not for a write in this one.
//
// covers: barrier-memory-order
// finding: race
#include "corpus.h"

__device__ void fill(const Round& r) {
  r.out[threadIdx.x] = r.mine(threadIdx.x);  // reported
}

__global__ void produce(Round r) { fill(r); }

__global__ void pull(Round r) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  const int* remote = static_cast<int*>(ncclGetLsaPointer(r.outbox, 0, r.previous));
  if (kFault) fill(r);
  barrier.sync(ncclCoopCta(), cuda::memory_order_acquire);
  r.expect(remote[threadIdx.x] == r.theirs(threadIdx.x));  // reported
}

int main() {
  Job job(lsa_needs(1));
  while (job.next_round()) {
    if (!kFault) produce<<<1, kWords, 0, job.stream>>>(job.round);
    pull<<<1, kWords, 0, job.stream>>>(job.round);
  }
  return job.finish();
}
