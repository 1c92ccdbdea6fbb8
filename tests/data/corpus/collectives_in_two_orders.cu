// Every rank must issue a communicator's collectives in the same order.
//
// covers: collective-order
// finding: misuse
#include "corpus.h"

__global__ void produce(Round r) { r.out[threadIdx.x] = r.mine(threadIdx.x); }

__global__ void verify(Round r) {
  const int i = threadIdx.x;
  r.expect(r.scratch[i] == r.mine(i) + r.theirs(i));
  r.expect(r.in[r.previous * kWords + i] == r.theirs(i));
}

int main() {
  Job job;
  const Round& r = job.round;
  const auto sum = [&] {
    CHECK(ncclAllReduce(r.out, r.scratch, kWords, ncclInt, ncclSum, job.comm, job.stream));
  };
  const bool sum_first = kFault && r.rank == 0;
  sum();  // the first allocates, which on a shared card may not follow a kernel that waits
  while (job.next_round()) {
    produce<<<1, kWords, 0, job.stream>>>(r);
    if (sum_first) sum();
    CHECK(ncclAllGather(r.out, r.in, kWords, ncclInt, job.comm, job.stream));  // reported
    if (!sum_first) sum();
    verify<<<1, kWords, 0, job.stream>>>(r);
  }
  return job.finish();
}
