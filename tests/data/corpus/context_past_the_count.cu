// The number of contexts asked for is a hint, and the index does not wrap. Read the count back.
//
// covers: context-count
// finding: out-of-range
#include "corpus.h"

constexpr int kBlocks = 6;

__global__ void exchange(Round r) {
  const int context = kFault ? blockIdx.x : blockIdx.x % r.comm.ginContextCount;
  const ncclGin gin(r.comm, context);  // reported
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{blockIdx.x};
  const int i = blockIdx.x * kWords + threadIdx.x;
  const size_t at = blockIdx.x * kBytes;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, at, r.outbox, at, kBytes, arrived, {}, cta);  // reported
  gin.waitSignal(cta, arrived.signal, r.number);
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(kBlocks));
  while (job.next_round()) exchange<<<kBlocks, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
