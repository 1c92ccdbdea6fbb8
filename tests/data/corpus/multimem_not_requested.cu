// Multimem addresses exist only if the requirements asked for them.
//
// covers: multimem
// finding: misuse
// no card: multimem needs a GPU for each rank, joined by an NVLink switch
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclCoopCta cta;
  const bool multimem = true;
  ncclLsaBarrierSession<ncclCoopCta> node(cta, r.comm, ncclTeamTagLsa(), 0, multimem);  // reported
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next))[i] = r.mine(i);
  node.sync(cta, cuda::memory_order_acq_rel);  // reported
  r.expect(r.in[i] == r.theirs(i));
}

int main() {
  ncclDevCommRequirements needs = lsa_needs(1);
  needs.lsaMultimem = !kFault;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
