// waitSignalFollowShadow moves the shadow to whatever it saw, which can be several steps at once.
//
// covers: shadow
// finding: deadlock
#include "corpus.h"

constexpr uint64_t kRows = 2;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalAdd arrived{0, kRows};
  for (int i = threadIdx.x; i < kRows * kWords; i += kWords) r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kRows * kBytes, arrived, {}, cta);
  for (uint64_t rows = 0, before, fresh; rows < kRows; rows += kFault ? 1 : fresh) {
    gin.waitSignalFollowShadow(cta, 0, uint64_t{1}, &before, &fresh);  // reported
    r.expect(before == (r.number - 1) * kRows + rows);
  }
  for (int i = threadIdx.x; i < kRows * kWords; i += kWords) r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
