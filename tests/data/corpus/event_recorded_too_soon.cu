// Only events order two streams, and an event covers what was queued before it was recorded.
//
// covers: streams-and-events
// finding: race
#include "corpus.h"

__global__ void produce(Round r) {
  r.out[threadIdx.x] = r.mine(threadIdx.x);  // reported
}

__global__ void consume(Round r) {
  r.expect(r.out[threadIdx.x] == r.mine(threadIdx.x));  // reported
}

int main() {
  Job job;
  const cudaStream_t side = job.new_stream();
  cudaEvent_t produced;
  CHECK(cudaEventCreateWithFlags(&produced, cudaEventDisableTiming));
  while (job.next_round()) {
    if (kFault) CHECK(cudaEventRecord(produced, job.stream));
    produce<<<1, kWords, 0, job.stream>>>(job.round);
    if (!kFault) CHECK(cudaEventRecord(produced, job.stream));
    CHECK(cudaStreamWaitEvent(side, produced, 0));
    consume<<<1, kWords, 0, side>>>(job.round);
  }
  CHECK(cudaEventDestroy(produced));
  return job.finish();
}
