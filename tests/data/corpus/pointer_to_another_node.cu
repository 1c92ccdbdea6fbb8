// ncclGetPeerPointer does not return null for a rank in another node: it returns a wild address.
// Ask the LSA team who is in reach.
//
// covers: lsa-pointers
// finding: out-of-range
// ranks: 4
// nodes: 2
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> node(cta, r.comm, ncclTeamTagLsa(), 0);
  const auto near = [&](int peer) {
    return ncclTeamRankIsMember(ncclTeamLsa(r.comm), r.world, peer);
  };
  const int i = threadIdx.x;
  void* remote = nullptr;
  if (kFault || near(r.next)) remote = ncclGetPeerPointer(r.inbox, 0, r.next);  // reported
  if (remote != nullptr) {
    static_cast<int*>(remote)[i] = r.mine(i);  // reported
  } else {
    r.out[i] = r.mine(i);
    gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0}, {}, cta);
  }
  node.sync(cta, cuda::memory_order_acq_rel);
  if (!near(r.previous)) gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(1);
  needs.lsaBarrierCount = 1;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
