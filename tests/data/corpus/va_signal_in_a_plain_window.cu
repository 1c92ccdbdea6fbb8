// A signal at an address of the program's choosing needs a window with strict ordering.
//
// covers: va-signals
// finding: misuse
// since: 2.29.7
#include "corpus.h"

__global__ void exchange(Round r, ncclWindow_t signals) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_VASignalInc arrived{signals, 8};
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.waitSignal(cta, signals, arrived.signalOffset, r.number);                 // reported
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  const int flags = kFault ? NCCL_WIN_DEFAULT : NCCL_WIN_STRICT_ORDERING;
  const ncclWindow_t signals = job.expose(job.allocate(kWindowBytes), kWindowBytes, flags);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, signals);
  return job.finish();
}
