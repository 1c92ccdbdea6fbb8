// Once a host's put has left its stream the source is free. Whether the target is ready for it is
// for the program to find out.
//
// covers: host-put-target
// finding: race
// since: 2.29.2
#include "corpus.h"

__global__ void produce(Round r) { r.out[threadIdx.x] = r.mine(threadIdx.x); }

__global__ void verify(Round r) {
  r.expect(r.in[threadIdx.x] == r.theirs(threadIdx.x));  // reported
}

void exchange(const Round& r, ncclComm_t comm, cudaStream_t s) {
  ncclWaitSignalDesc_t ready = {.opCnt = 1, .peer = r.next},
                       sent = {.opCnt = 1, .peer = r.previous};
  if (!kFault) {
    CHECK(ncclSignal(r.previous, 0, 0, 0, comm, s));
    CHECK(ncclWaitSignal(1, &ready, comm, s));
  }
  CHECK(ncclPutSignal(r.out, kWords, ncclInt, r.next, r.inbox, 0, 0, 0, 0, comm, s));  // reported
  CHECK(ncclWaitSignal(1, &sent, comm, s));
}

int main() {
  Job job;
  while (job.next_round(Pace::free)) {
    produce<<<1, kWords, 0, job.stream>>>(job.round);
    exchange(job.round, job.comm, job.stream);
    verify<<<1, kWords, 0, job.stream>>>(job.round);
  }
  return job.finish();
}
