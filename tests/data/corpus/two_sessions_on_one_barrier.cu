// An LSA session loads its epoch when it is made and stores it when it ends. A second session made
// meanwhile starts from the old epoch, and its sync returns at once.
//
// covers: barrier-session
// finding: misuse
#include "corpus.h"

__device__ void exchange(const Round& r, int index) {
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> written(cta, r.comm, ncclTeamTagLsa(), index);  // reported
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next))[i] = r.mine(i);
  written.sync(cta, cuda::memory_order_acq_rel);  // reported
  r.expect(r.in[i] == r.theirs(i));
}

__global__ void step(Round r) {
  ncclLsaBarrierSession<ncclCoopCta> ready(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  ready.sync(ncclCoopCta(), cuda::memory_order_acq_rel);
  exchange(r, kFault ? 0 : 1);
}

int main() {
  Job job(lsa_needs(2));
  while (job.next_round(Pace::free)) step<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
