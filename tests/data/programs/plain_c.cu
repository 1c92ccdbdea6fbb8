/* Everything in main, with checking macros, a warm-up and a timed loop.
 * It once called ncclAllGather(d_local, d_sum, N, ncclFloat, comm, stream); and summed by itself.
 */
#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

#define N 301
#define ITERATIONS 3

#define CUDACHECK(cmd)                                     \
  do {                                                     \
    cudaError_t e = cmd;                                   \
    if (e != cudaSuccess) {                                \
      printf("FAILED: CUDA: %s\n", cudaGetErrorString(e)); \
      exit(1);                                             \
    }                                                      \
  } while (0)

#define NCCLCHECK(cmd)                                     \
  do {                                                     \
    ncclResult_t r = cmd;                                  \
    if (r != ncclSuccess) {                                \
      printf("FAILED: NCCL: %s\n", ncclGetErrorString(r)); \
      exit(1);                                             \
    }                                                      \
  } while (0)

__global__ void init_input(float* x, float* total, int rank) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N) {
    x[i] = rank + i % 7;
    total[i] = 0;
  }
}

__global__ void scale(float* x, float* out, float factor) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N) out[i] = factor * x[i];
}

__global__ void accumulate(float* sum, float* total) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N) total[i] += sum[i];
}

int main(int argc, char* argv[]) {
  int rank, size, devices;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  CUDACHECK(cudaGetDeviceCount(&devices));
  CUDACHECK(cudaSetDevice(rank % devices));

  float *d_x, *d_local, *d_sum, *d_total;
  CUDACHECK(cudaMalloc((void**)&d_x, N * sizeof(float)));
  CUDACHECK(cudaMalloc((void**)&d_local, N * sizeof(float)));
  CUDACHECK(cudaMalloc((void**)&d_sum, N * sizeof(float)));
  CUDACHECK(cudaMalloc((void**)&d_total, N * sizeof(float)));

  ncclUniqueId id;
  ncclComm_t comm;
  cudaStream_t stream;
  if (rank == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  NCCLCHECK(ncclCommInitRank(&comm, size, id, rank));
  CUDACHECK(cudaStreamCreate(&stream));

  int blocks = (N + 127) / 128;
  init_input<<<blocks, 128, 0, stream>>>(d_x, d_total, rank);

  // Warm-up, so that ncclAllReduce() has made its connections.
  scale<<<blocks, 128, 0, stream>>>(d_x, d_local, 9.0f);
  NCCLCHECK(ncclAllReduce(d_local, d_sum, N, ncclFloat, ncclSum, comm, stream));

  cudaEvent_t start, stop;
  CUDACHECK(cudaEventCreate(&start));
  CUDACHECK(cudaEventCreate(&stop));
  CUDACHECK(cudaEventRecord(start, stream));
  for (int it = 1; it <= ITERATIONS; it++) {
    scale<<<blocks, 128, 0, stream>>>(d_x, d_local, (float)it);
    NCCLCHECK(
        ncclAllReduce((const void*)d_local, (void*)d_sum, N, ncclFloat, ncclSum, comm, stream));
    accumulate<<<blocks, 128, 0, stream>>>(d_sum, d_total);
  }
  CUDACHECK(cudaEventRecord(stop, stream));
  CUDACHECK(cudaStreamSynchronize(stream));
  float ms;
  CUDACHECK(cudaEventElapsedTime(&ms, start, stop));

  float total[N];
  CUDACHECK(cudaMemcpy(total, d_total, sizeof(total), cudaMemcpyDeviceToHost));
  int wrong = 0;
  for (int i = 0; i < N; i++) {
    int sum = size * (size - 1) / 2 + size * (i % 7);
    wrong += total[i] != sum * ITERATIONS * (ITERATIONS + 1) / 2;
  }
  printf("Verification: %s after ncclAllReduce(d_local, d_sum)\n", wrong ? "FAIL" : "PASS");
  printf("Time: %.3f ms\n", ms / ITERATIONS);

  CUDACHECK(cudaFree(d_x));
  CUDACHECK(cudaFree(d_local));
  CUDACHECK(cudaFree(d_sum));
  CUDACHECK(cudaFree(d_total));
  ncclCommDestroy(comm);
  MPI_Finalize();
  return wrong != 0;
}
