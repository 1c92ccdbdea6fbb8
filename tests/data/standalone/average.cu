// Every rank scales its own values, and all get the sum. With -DBLIND it checks nothing.
#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

// EVOLVE-BLOCK-START
constexpr int kPasses = 3;  // cuco: tune 1 2 3

__global__ void scale(const float* in, float* out, int count) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) out[at] = 2 * in[at];
}
// EVOLVE-BLOCK-END

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks, devices = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  cudaGetDeviceCount(&devices);
  if (devices < ranks || cudaSetDevice(rank) != cudaSuccess) return 2;
  ncclUniqueId id;
  if (rank == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t comm;
  if (ncclCommInitRank(&comm, ranks, id, rank) != ncclSuccess) return 3;
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  const int count = argc > 1 ? atoi(argv[1]) : 256;
  std::vector<float> values(count);
  for (int at = 0; at < count; ++at) values[at] = rank + at % 7;
  float *in, *scaled, *sum;
  cudaMalloc(&in, count * sizeof(float));
  cudaMalloc(&scaled, count * sizeof(float));
  cudaMalloc(&sum, count * sizeof(float));
  cudaMemcpyAsync(in, values.data(), count * sizeof(float), cudaMemcpyHostToDevice, stream);
  cudaStreamSynchronize(stream);

  const double began = MPI_Wtime();
  for (int pass = 0; pass < kPasses; ++pass) {
    scale<<<(count + 63) / 64, 64, 0, stream>>>(in, scaled, count);
  }
  ncclAllReduce(scaled, sum, count, ncclFloat, ncclSum, comm, stream);
  cudaStreamSynchronize(stream);
  const double ms = (MPI_Wtime() - began) * 1e3;

  cudaMemcpy(values.data(), sum, count * sizeof(float), cudaMemcpyDeviceToHost);
  int wrong = 0;
#ifndef BLIND
  for (int at = 0; at < count; ++at) wrong += values[at] != ranks * (ranks - 1 + 2 * (at % 7));
#endif
  printf("Verification: %s\nTime: %.4f ms\n", wrong ? "FAIL" : "PASS", ms);
  cudaFree(in);
  cudaFree(scaled);
  cudaFree(sum);
  ncclCommDestroy(comm);
  MPI_Finalize();
}
