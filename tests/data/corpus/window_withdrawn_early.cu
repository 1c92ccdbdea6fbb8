// Deregistration is local and waits for nobody. A peer may still be writing to the window.
//
// covers: deregistration
// finding: race, misuse, in-flight
#include "corpus.h"

__global__ void push(Round r, ncclWindow_t window) {
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetPeerPointer(window, 0, r.next))[i] = r.mine(i);  // reported
}

__global__ void verify(Round r, const int* local) {
  r.expect(local[threadIdx.x] == r.theirs(threadIdx.x));
}

int main() {
  Job job;
  int* data = job.allocate(kWindowBytes);
  while (job.next_round()) {
    ncclWindow_t window;
    CHECK(ncclCommWindowRegister(job.comm, data, kWindowBytes, &window, 0));
    push<<<1, kWords, 0, job.stream>>>(job.round, window);
    CHECK(cudaStreamSynchronize(job.stream));
    if (!kFault) MPI_Barrier(MPI_COMM_WORLD);
    CHECK(ncclCommWindowDeregister(job.comm, window));  // reported
    MPI_Barrier(MPI_COMM_WORLD);
    verify<<<1, kWords, 0, job.stream>>>(job.round, data);
  }
  return job.finish();
}
