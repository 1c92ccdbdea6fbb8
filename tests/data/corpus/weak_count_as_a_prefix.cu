// Weak signals overtake each other, so a count of k does not mean the first k chunks.
//
// covers: weak-count, weak-signal
// finding: race
// since: 2.30.5
#include "corpus.h"

constexpr int kChunks = 3;

using Signal = std::conditional_t<kFault, ncclGin_WeakSignalInc, ncclGin_StrongSignalInc>;

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    const int i = chunk * kWords + threadIdx.x;
    const size_t at = chunk * kBytes;
    r.out[i] = r.mine(i);
    gin.put(r.world, r.next, r.inbox, at, r.outbox, at, kBytes, Signal{0}, {}, cta);  // reported
  }
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    const int i = chunk * kWords + threadIdx.x;
    gin.waitSignal(cta, 0, (r.number - 1) * kChunks + chunk + 1);
    r.expect(r.in[i] == r.theirs(i));  // reported
  }
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
