// NCCL_WIN_COLL_SYMMETRIC promises that every rank passes a collective the same offsets. Copy
// engines rely on that to write straight into the peers' buffers.
//
// covers: symmetric-offsets, copy-engine-collectives
// finding: misuse
#include "corpus.h"

__global__ void produce(Round r) {
  const int i = blockIdx.x * kWords + threadIdx.x;
  r.out[i] = r.mine(i);
}

__global__ void verify(Round r, const int* in) {
  const int sender = blockIdx.x, i = threadIdx.x;
  r.expect(in[sender * kWords + i] == r.word(sender, r.rank * kWords + i));
}

int main() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.CTAPolicy = NCCL_CTA_POLICY_ZERO;
  Job job(&config);
  const Round& r = job.round;
  int* in = r.in + (kFault ? r.rank : 1) * kWords;
  while (job.next_round()) {
    produce<<<r.world.nRanks, kWords, 0, job.stream>>>(r);
    CHECK(ncclAlltoAll(r.out, in, kWords, ncclInt, job.comm, job.stream));  // reported
    verify<<<r.world.nRanks, kWords, 0, job.stream>>>(r, in);
  }
  return job.finish();
}
