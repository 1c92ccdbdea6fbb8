// An LSA session syncs its coop when it ends. A thread that leaves early does that while the others
// are still at the barrier.
//
// covers: barrier-session, divergence
// finding: divergence
#include "corpus.h"

constexpr int kCount = kWords - 7;

__global__ void exchange(Round r) {
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> barrier(cta, r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  if (kFault && i >= kCount) return;
  if (i < kCount) static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next))[i] = r.mine(i);
  barrier.sync(cta, cuda::memory_order_acq_rel);  // reported
  if (i < kCount) r.expect(r.in[i] == r.theirs(i));
}

int main() {
  Job job(lsa_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
