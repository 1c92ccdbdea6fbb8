// With rail connections a rank reaches only those at its own place in the other nodes. A peer is
// numbered within the team that is passed with it.
//
// covers: rail-connections, team-ranks
// finding: misuse
// ranks: 4
// nodes: 2
// since: 2.29.7
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclTeam team = kFault ? r.world : ncclTeamRail(r.comm);
  const int peer = team.nRanks - 1 - team.rank;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(team, peer, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0}, {}, cta);  // reported
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.word(ncclTeamRankToWorld(r.comm, team, peer), i));
  gin.flush(cta);
}

int main() {
  ncclDevCommRequirements needs = gin_needs(1);
  needs.ginConnectionType = NCCL_GIN_CONNECTION_RAIL;
  Job job(needs);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
