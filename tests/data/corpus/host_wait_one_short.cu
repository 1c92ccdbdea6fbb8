// A host's puts to one peer arrive in order, and a wait names how many more of them to wait for.
//
// covers: host-put-order
// finding: race
// since: 2.29.2
#include "corpus.h"

__global__ void produce(Round r) { r.out[threadIdx.x] = r.mine(threadIdx.x); }

__global__ void verify(Round r, int first) {
  const int i = first + threadIdx.x;
  r.expect(r.in[i] == r.theirs(i));  // reported
}

void put(const Round& r, int first, ncclComm_t comm, cudaStream_t s) {
  const int* from = r.out + first;
  const size_t to = first * sizeof(int);
  CHECK(ncclPutSignal(from, kWords, ncclInt, r.next, r.inbox, to, 0, 0, 0, comm, s));  // reported
}

int main() {
  Job job;
  ncclWaitSignalDesc_t one_more = {.opCnt = 1, .peer = job.round.previous};
  while (job.next_round()) {
    produce<<<1, 2 * kWords, 0, job.stream>>>(job.round);
    for (int first : {0, kWords}) put(job.round, first, job.comm, job.stream);
    CHECK(ncclWaitSignal(1, &one_more, job.comm, job.stream));
    verify<<<1, kWords, 0, job.stream>>>(job.round, kFault ? kWords : 0);
    CHECK(ncclWaitSignal(1, &one_more, job.comm, job.stream));
    verify<<<1, kWords, 0, job.stream>>>(job.round, kFault ? 0 : kWords);
  }
  return job.finish();
}
