// ncclCoopCta looks only at x, so each row of a block has a thread 0 and sends the put again. Any
// type with these three members can be a coop.
//
// covers: cta-is-one-dimensional
// finding: misuse
#include "corpus.h"

struct WholeBlock {
  __device__ int thread_rank() const { return threadIdx.y * blockDim.x + threadIdx.x; }
  __device__ int size() const { return blockDim.x * blockDim.y; }
  __device__ void sync() { __syncthreads(); }
};

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const std::conditional_t<kFault, ncclCoopCta, WholeBlock> block;
  const ncclGin_SignalInc arrived{0};
  const int i = WholeBlock().thread_rank();
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, block);  // reported
  gin.waitSignal(block, 0, r.number);
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(block);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, dim3(kWords / 2, 2), 0, job.stream>>>(job.round);
  return job.finish();
}
