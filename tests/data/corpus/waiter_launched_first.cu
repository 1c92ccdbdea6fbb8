// Two streams need not run at once, so launch a kernel that waits after the one that it waits for.
// Loading a kernel at its first launch can block behind a spinning one, which is the same deadlock.
//
// covers: stream-concurrency, lazy-loading
// finding: deadlock
#include "corpus.h"

__global__ void send(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  r.out[threadIdx.x] = r.mine(threadIdx.x);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, ncclGin_SignalInc{0}, {}, cta);
  gin.flush(cta);
}

__global__ void receive(Round r) {
  ncclGin(r.comm, 0).waitSignal(ncclCoopCta(), 0, r.number);  // reported
  r.expect(r.in[threadIdx.x] == r.theirs(threadIdx.x));
}

int main() {
  Job job(gin_needs(1));
  const cudaStream_t side = job.new_stream();
  CHECK(cudaMemsetAsync(job.round.scratch, 0, kBytes, side));  // a stream's first use may block
  cudaFuncAttributes loaded;
  CHECK(cudaFuncGetAttributes(&loaded, send));
  CHECK(cudaFuncGetAttributes(&loaded, receive));
  while (job.next_round()) {
    if (kFault) receive<<<1, kWords, 0, side>>>(job.round);
    send<<<1, kWords, 0, job.stream>>>(job.round);
    if (!kFault) receive<<<1, kWords, 0, side>>>(job.round);
  }
  return job.finish();
}
