// A signal in a window may be touched only through GIN's calls.
//
// covers: va-signals
// finding: misuse, race
// since: 2.29.7
#include "corpus.h"

__global__ void exchange(Round r, ncclWindow_t signals) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_VASignalInc arrived{signals, 0};
  const volatile uint64_t* cell = static_cast<uint64_t*>(ncclGetLocalPointer(signals, 0));
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, kBytes, arrived, {}, cta);
  if (kFault) {
    while (*cell < r.number) continue;  // reported
    __threadfence_system();
  } else {
    while (gin.readSignal(signals, 0) < r.number) continue;
  }
  r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  int* cells = job.allocate(kWindowBytes);
  const ncclWindow_t signals = job.expose(cells, kWindowBytes, NCCL_WIN_STRICT_ORDERING);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, signals);
  return job.finish();
}
