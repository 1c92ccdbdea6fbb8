// Inside a group a registration is only queued. Its window is null until the group ends.
//
// covers: grouped-set-up, null-window
// finding: misuse, out-of-range
#include "corpus.h"

__global__ void exchange(Round r, ncclWindow_t window, const int* local) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(window, 0, r.next))[i] = r.mine(i);  // reported
  barrier.sync(ncclCoopCta(), cuda::memory_order_acq_rel);
  r.expect(local[i] == r.theirs(i));
}

int main() {
  Job job(lsa_needs(1));
  int* data = job.allocate(kWindowBytes);
  ncclWindow_t registered = nullptr;
  CHECK(ncclGroupStart());
  CHECK(ncclCommWindowRegister(job.comm, data, kWindowBytes, &registered, 0));
  const ncclWindow_t too_early = registered;
  CHECK(ncclGroupEnd());
  const ncclWindow_t window = kFault ? too_early : registered;
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, window, data);
  CHECK(ncclCommWindowDeregister(job.comm, registered));
  return job.finish();
}
