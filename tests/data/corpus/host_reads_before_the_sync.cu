// A copy to pinned memory is only queued. The host must wait for the stream before it looks.
//
// covers: host-access
// finding: race
#include "corpus.h"

__global__ void produce(Round r) { r.out[threadIdx.x] = r.mine(threadIdx.x); }

int main() {
  Job job;
  const Round& r = job.round;
  int* host;
  CHECK(cudaMallocHost(&host, kBytes));
  while (job.next_round()) {
    produce<<<1, kWords, 0, job.stream>>>(r);
    CHECK(cudaMemcpyAsync(host, r.out, kBytes, cudaMemcpyDeviceToHost, job.stream));  // reported
    if (!kFault) CHECK(cudaStreamSynchronize(job.stream));
    for (int i = 0; i < kWords; ++i) job.expect(host[i] == r.mine(i));  // reported
  }
  CHECK(cudaFreeHost(host));
  return job.finish();
}
