// A strong signal covers another block's put only if that put happened before it. The block with
// the highest index need not be the last to get there.
//
// covers: strong-signal, block-order
// finding: race
// since: 2.30.5
#include "corpus.h"

__device__ bool last_to_arrive(const Round& r) {
  cuda::atomic_ref<int, cuda::thread_scope_device> arrivals(*r.scratch);
  return arrivals.fetch_add(1, cuda::memory_order_acq_rel) + 1 == r.number * gridDim.x;
}

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = blockIdx.x * kWords + threadIdx.x;
  const size_t at = blockIdx.x * kBytes;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, at, r.outbox, at, kBytes, {}, {}, cta);  // reported
  if (threadIdx.x == 0 && (kFault ? blockIdx.x == gridDim.x - 1 : last_to_arrive(r))) {
    gin.signal(r.world, r.next, ncclGin_StrongSignalInc{0});
  }
  gin.waitSignal(cta, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<3, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
