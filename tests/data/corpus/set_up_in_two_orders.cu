// Registering a window and creating a device communicator are collective, so every rank must do
// them in the same order.
//
// covers: collective-set-up
// finding: misuse, deadlock
#include "corpus.h"

__global__ void exchange(Round r, ncclWindow_t window, const int* local) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(window, 0, r.next))[i] = r.mine(i);
  barrier.sync(ncclCoopCta(), cuda::memory_order_acq_rel);
  r.expect(local[i] == r.theirs(i));
}

int main() {
  Job job;
  const ncclDevCommRequirements needs = lsa_needs(1);
  const bool early = kFault && job.round.rank == 0;
  int* data = job.allocate(kWindowBytes);
  ncclWindow_t window;
  if (early) CHECK(ncclDevCommCreate(job.comm, &needs, &job.round.comm));   // reported
  CHECK(ncclCommWindowRegister(job.comm, data, kWindowBytes, &window, 0));  // reported
  if (!early) CHECK(ncclDevCommCreate(job.comm, &needs, &job.round.comm));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, window, data);
  CHECK(ncclCommWindowDeregister(job.comm, window));
  return job.finish();
}
