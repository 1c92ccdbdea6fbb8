// On a shared signal, a fast sender's next round can make up the count for a slow sender's current
// one. Give each sender its own.
//
// covers: signal-per-sender
// finding: race
// ranks: 3
#include "corpus.h"

__device__ ncclGinSignal_t signal_of(int sender) { return kFault ? 0 : sender; }

// Every message has a slot of its own, so that only the count is at stake.
__device__ int slot_of(const Round& r, int sender) { return 2 * r.number + sender - 1; }

__global__ void gather(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const int i = threadIdx.x;
  if (r.rank != 0) {
    const ncclGin_SignalInc arrived{signal_of(r.rank)};
    const size_t at = slot_of(r, r.rank) * kBytes;
    r.out[i] = r.mine(i);
    gin.put(r.world, 0, r.inbox, at, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
    gin.flush(cta);
    return;
  }
  for (int sender = 1; sender <= 2; ++sender) {
    gin.waitSignal(cta, signal_of(sender), kFault ? 2 * r.number : r.number);
    r.expect(r.in[slot_of(r, sender) * kWords + i] == r.word(sender, i));  // reported
  }
}

int main() {
  Job job(gin_needs(3));
  while (job.next_round(Pace::free)) gather<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
