// Nothing frees a kernel whose peer never answers, not even aborting the communicator. A wait that
// may go unanswered needs a time-out.
//
// covers: time-outs
// finding: deadlock
// since: 2.32.7
#include "corpus.h"

constexpr uint64_t kPatienceCycles = 10000;

// The peer raises this signal only to complain, and it has nothing to complain of.
__global__ void listen_for_complaints(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopThread thread;
  if (kFault) {
    gin.waitSignal(thread, 0, 1);  // reported
  } else {
    const auto order = cuda::memory_order_acquire;
    r.expect(gin.waitSignal(thread, 0, 1, 64, order, kPatienceCycles) == ncclTimeout);
  }
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) listen_for_complaints<<<1, 1, 0, job.stream>>>(job.round);
  return job.finish();
}
