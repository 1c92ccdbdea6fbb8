// Between two resets a signal takes Inc or Add, never both.
//
// covers: inc-or-add
// finding: misuse
#include "corpus.h"

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, {}, {}, cta);
  if (r.number % 2 == 1) {
    gin.signal(r.world, r.next, ncclGin_SignalInc{0}, cta);
  } else {
    gin.signal(r.world, r.next, ncclGin_SignalAdd{0, 1}, cta);  // reported
  }
  gin.waitSignal(cta, 0, kFault ? r.number : 1);
  r.expect(r.in[i] == r.theirs(i));
  if (!kFault && i == 0) gin.resetSignal(0);
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
