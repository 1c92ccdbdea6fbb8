// Coops that can run at the same time need a barrier index each.
//
// covers: barrier-index
// finding: misuse
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclCoopCta cta;
  const int index = kFault ? 0 : blockIdx.x;
  ncclLsaBarrierSession<ncclCoopCta> barrier(cta, r.comm, ncclTeamTagLsa(), index);  // reported
  const int i = blockIdx.x * kWords + threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next))[i] = r.mine(i);
  barrier.sync(cta, cuda::memory_order_acq_rel);  // reported
  r.expect(r.in[i] == r.theirs(i));
}

int main() {
  Job job(lsa_needs(2));
  while (job.next_round()) exchange<<<2, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
