// A window must start a multiple of 4096 bytes into its allocation.
//
// covers: window-alignment
// finding: misuse
#include "corpus.h"

__global__ void exchange(Round r, ncclWindow_t window, const int* local) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(window, 0, r.next))[i] = r.mine(i);
  barrier.sync(ncclCoopCta(), cuda::memory_order_acq_rel);
  r.expect(local[i] == r.theirs(i));
}

int main() {
  Job job(lsa_needs(1));
  int* data = job.allocate(2 * kWindowBytes) + (kFault ? 256 : 4096) / sizeof(int);
  ncclWindow_t window;
  CHECK(ncclCommWindowRegister(job.comm, data, kWindowBytes, &window, 0));  // reported
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, window, data);
  CHECK(ncclCommWindowDeregister(job.comm, window));
  return job.finish();
}
