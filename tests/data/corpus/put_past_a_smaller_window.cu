// Ranks may give a window different sizes. Staying inside the peer's part is up to the sender.
//
// covers: window-sizes, no-bounds-checks
// finding: out-of-range
// since: 2.30.7
#include "corpus.h"

__host__ __device__ size_t bytes_of(int rank) { return (rank + 1) * kWindowBytes; }

__global__ void exchange(Round r, ncclWindow_t window) {
  const ncclGin gin(r.comm, 0);
  const ncclCoopCta cta;
  const ncclGin_SignalInc arrived{0};
  const size_t tail = bytes_of(kFault ? r.rank : r.next) - kBytes;
  const int i = threadIdx.x;
  r.out[i] = r.mine(i);
  gin.put(r.world, r.next, window, tail, r.outbox, 0, kBytes, arrived, {}, cta);  // reported
  gin.waitSignal(cta, 0, r.number);
  const int* local = static_cast<int*>(ncclGetLocalPointer(window, bytes_of(r.rank) - kBytes));
  r.expect(local[i] == r.theirs(i));
  gin.flush(cta);
}

int main() {
  Job job(gin_needs(1));
  const size_t bytes = bytes_of(job.round.rank);
  const ncclWindow_t window = job.expose(job.allocate(bytes), bytes, NCCL_WIN_DEFAULT);
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, window);
  return job.finish();
}
