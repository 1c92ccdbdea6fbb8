// Signals and GIN barriers need a connection type, and the initializer leaves it at none.
//
// covers: requirements
// finding: misuse
// since: 2.29.7
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0}, {}, cta);
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job;
  ncclCommProperties_t offered = NCCL_COMM_PROPERTIES_INITIALIZER;
  CHECK(ncclCommQueryProperties(job.comm, &offered));
  require(offered.deviceApiSupport && offered.ginType != NCCL_GIN_TYPE_NONE, "there is no GIN");
  ncclDevCommRequirements needs = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
  needs.ginSignalCount = 1;
  if (!kFault) needs.ginConnectionType = NCCL_GIN_CONNECTION_FULL;
  CHECK(ncclDevCommCreate(job.comm, &needs, &job.round.comm));  // reported
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
