// Each rank smooths its own rows, and then every rank gets all of them.
// Run it with: mpirun -np 2 ./smooth [ROWS]
#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kWidth = 64;
constexpr int kSteps = 3;

__global__ void smooth_kernel(const float* x, float* y, int width) {
  const size_t row = size_t(blockIdx.x) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[row + i] = 0.5f * (x[row + i] + x[row + (i + 1) % width]);
  }
}

void smooth(const float* x, float* y, int rows, cudaStream_t stream) {
  constexpr int kThreads = 32;
  smooth_kernel<<<rows, kThreads, 0, stream>>>(x, y, kWidth);
}

float value_at(size_t index) { return index % 251; }

int main(int argc, char** argv) {
  int rank, ranks, gpus;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  cudaGetDeviceCount(&gpus);
  cudaSetDevice(rank % gpus);
  ncclUniqueId id;
  if (rank == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t comm;
  ncclCommInitRank(&comm, ranks, id, rank);
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  const int rows = argc > 1 ? atoi(argv[1]) : 32;
  const size_t count = size_t(rows) * kWidth;
  std::vector<float> host(count * ranks);
  for (size_t i = 0; i < count; ++i) host[i] = value_at(rank * count + i);
  float *x, *mine, *all;
  cudaMalloc(&x, count * sizeof(float));
  cudaMalloc(&mine, count * sizeof(float));
  cudaMalloc(&all, count * ranks * sizeof(float));
  cudaMemcpyAsync(x, host.data(), count * sizeof(float), cudaMemcpyHostToDevice, stream);

  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  for (int step = 0; step <= kSteps; ++step) {
    if (step == 1) cudaEventRecord(start, stream);  // the first warms up
    smooth(x, mine, rows, stream);
    ncclAllGather(mine, all, count, ncclFloat, comm, stream);
  }
  cudaEventRecord(stop, stream);
  cudaStreamSynchronize(stream);
  float ms;
  cudaEventElapsedTime(&ms, start, stop);

  cudaMemcpy(host.data(), all, count * ranks * sizeof(float), cudaMemcpyDeviceToHost);
  size_t wrong = 0;
  for (size_t i = 0; i < count * ranks; ++i) {
    const size_t next = i - i % kWidth + (i + 1) % kWidth;
    wrong += host[i] != 0.5f * (value_at(i) + value_at(next));
  }
  printf("Verification: %s\n", wrong ? "FAIL" : "PASS");
  printf("Time: %.6f ms\n", ms / kSteps);

  cudaFree(x);
  cudaFree(mine);
  cudaFree(all);
  ncclCommDestroy(comm);
  MPI_Finalize();
}
