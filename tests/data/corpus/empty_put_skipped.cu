// Skipping a put of no bytes skips its signal too, which the receiver still counts on.
//
// covers: empty-put
// finding: deadlock
#include "corpus.h"

__device__ int words_from(const Round& r, int sender) {
  return sender == 0 && r.number == 2 ? 0 : kWords;
}

__global__ void exchange(Round r) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const size_t bytes = words_from(r, r.rank) * sizeof(int);
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  if (bytes > 0 || !kFault) {
    gin.put(r.world, r.next, r.inbox, 0, r.outbox, 0, bytes, ncclGin_SignalInc{0}, {}, cta);
  }
  gin.waitSignal(cta, 0, r.number);  // reported
  if (i < words_from(r, r.previous)) r.expect(r.in[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round);
  return job.finish();
}
