// ncclGetLsaPointer numbers peers within the node. World ranks happen to work on the first node.
//
// covers: lsa-pointers, team-ranks
// finding: out-of-range
// ranks: 4
// nodes: 2
#include "corpus.h"

__global__ void swap_in_node(Round r) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  const int neighbour = r.rank ^ 1, i = threadIdx.x;
  const int peer = kFault ? neighbour : ncclTeamRankToLsa(r.comm, r.world, neighbour);
  static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, peer))[i] = r.mine(i);  // reported
  barrier.sync(ncclCoopCta(), cuda::memory_order_acq_rel);
  r.expect(r.in[i] == r.word(neighbour, i));
}

int main() {
  Job job(lsa_needs(1));
  while (job.next_round()) swap_in_node<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
