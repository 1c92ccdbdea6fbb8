// A waiting block keeps its place on the GPU, and blocks start in any order. In a grid too large to
// be resident, two ranks can fill up with blocks whose partners have not started.
//
// covers: residency
// finding: deadlock
#include "corpus.h"

constexpr int kBlocks = kFault ? 2048 : 4, kThreads = 1024;

__global__ void exchange(Round r) {
  if (threadIdx.x != 0) return;
  const ncclCoopThread thread;
  ncclLsaBarrierSession<ncclCoopThread> barrier(thread, r.comm, ncclTeamTagLsa(), blockIdx.x);
  int* remote = static_cast<int*>(ncclGetLsaPointer(r.inbox, 0, r.next));
  for (int i = blockIdx.x; i < kWords; i += kBlocks) remote[i] = r.mine(i);
  barrier.sync(thread, cuda::memory_order_acq_rel);  // reported
  for (int i = blockIdx.x; i < kWords; i += kBlocks) r.expect(r.in[i] == r.theirs(i));
}

int main() {
  Job job(lsa_needs(kBlocks));
  while (job.next_round()) exchange<<<kBlocks, kThreads, 0, job.stream>>>(job.round);
  return job.finish();
}
