// Pipeline stages: each rank receives from the one before it and sends to the next, outside any
// group, and the last broadcasts the result. It uses globals, the default stream and a lambda.
#include <mpi.h>
#include <nccl.h>

#include <cstdio>
#include <utility>

enum { kLength = 45, kBatches = 4 };

int rank, ranks;
ncclComm_t world;
unsigned char *front, *back;

__global__ void stage(const unsigned char* in, unsigned char* out, int rank) {
  out[threadIdx.x] = in[threadIdx.x] * 3 + rank + threadIdx.x;
}

template <typename Work>
double milliseconds_of(Work work) {
  const double began = MPI_Wtime();
  for (int batch = 0; batch < kBatches; ++batch) work();
  cudaDeviceSynchronize();
  return (MPI_Wtime() - began) * 1e3 / kBatches;
}

int main() {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  ncclUniqueId id;
  if (rank == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclCommInitRank(&world, ranks, id, rank);
  ncclMemAlloc(reinterpret_cast<void**>(&front), kLength);
  ncclMemAlloc(reinterpret_cast<void**>(&back), kLength);
  cudaMemset(front, 1, kLength);

  const ncclDataType_t type = ncclUint8;
  const double ms = milliseconds_of([&] {
    if (rank > 0) ncclRecv(front, kLength, type, rank - 1, world, 0);
    stage<<<1, kLength>>>(front, back, rank);
    if (rank + 1 < ranks) ncclSend(back, kLength, type, rank + 1, world, 0);
    ncclBcast(back, kLength, type, ranks - 1, world, 0);
    std::swap(front, back);
  });

  unsigned char result[kLength];
  cudaMemcpy(result, front, kLength, cudaMemcpyDeviceToHost);
  int wrong = 0;
  for (int i = 0; i < kLength; ++i) {
    unsigned char value = 1;
    for (int turn = 0; turn < kBatches * ranks; ++turn) value = value * 3 + turn % ranks + i;
    wrong += result[i] != value;
  }
  printf("Verification: %s\nTime: %f ms\n", wrong ? "FAIL" : "PASS", ms);
  ncclMemFree(front);
  ncclMemFree(back);
  ncclCommDestroy(world);
  MPI_Finalize();
}
