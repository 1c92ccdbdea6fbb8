// A window's memory must come from ncclMemAlloc, or from an allocator like it.
//
// covers: window-memory
// finding: misuse
#include "corpus.h"

__global__ void exchange(Round r, ncclWindow_t window) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), r.comm, ncclTeamTagLsa(), 0);
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetLsaPointer(window, 0, r.next))[i] = r.mine(i);
  barrier.sync(ncclCoopCta(), cuda::memory_order_acq_rel);
  r.expect(static_cast<int*>(ncclGetLocalPointer(window, 0))[i] == r.theirs(i));
}

int main() {
  Job job(lsa_needs(1));
  void* data = job.allocate(kWindowBytes);
  if (kFault) CHECK(cudaMalloc(&data, kWindowBytes));
  ncclWindow_t window;
  CHECK(ncclCommWindowRegister(job.comm, data, kWindowBytes, &window, 0));  // reported
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, window);
  CHECK(ncclCommWindowDeregister(job.comm, window));
  return job.finish();
}
