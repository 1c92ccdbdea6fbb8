// Waits compare in wrapping arithmetic. A count may wrap, but a target more than half the range
// ahead looks as if it had been passed.
//
// covers: wait-wraps
// finding: race
#include "corpus.h"

constexpr int kBits = 8;
constexpr uint64_t kStep = kFault ? 200 : 100;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalAdd arrived{0, kStep};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.waitSignal(cta, 0, r.number * kStep % (1 << kBits), kBits);
  r.expect(r.in[i] == r.theirs(i));  // reported
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
