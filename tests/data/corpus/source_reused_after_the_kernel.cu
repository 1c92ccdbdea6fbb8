// Neither the end of a kernel nor a stream sync frees a put's source. A reply from a receiver that
// saw the put's signal does, with no flush.
//
// covers: source-reuse
// finding: race
#include "corpus.h"

constexpr ncclGinSignal_t kArrived = 0, kReply = 1;

__global__ void send(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{kArrived};
  r.out[threadIdx.x] = r.mine(threadIdx.x);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
}

__global__ void receive(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  gin.waitSignal(cta, kArrived, r.number);
  r.expect(r.in[threadIdx.x] == r.theirs(threadIdx.x));
  if (!kFault) {
    gin.signal(r.world, r.previous, ncclGin_SignalInc{kReply}, cta);
    gin.waitSignal(cta, kReply, r.number);
  }
  r.out[threadIdx.x] = 0;  // reported
}

int main() {
  Job job(gin_needs(2));
  while (job.next_round()) {
    send<<<1, kWords, 0, job.stream>>>(job.round);
    CHECK(cudaStreamSynchronize(job.stream));
    receive<<<1, kWords, 0, job.stream>>>(job.round);
  }
  return job.finish();
}
