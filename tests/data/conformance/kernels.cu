// Launches: shapes, templates, arguments, shared and constant memory, and a block's barriers.
#include <device_launch_parameters.h>

#include "device.h"

__global__ void count_visits(int* visits, dim3 grid, dim3 block) {
  EXPECT(gridDim.x == grid.x && gridDim.y == grid.y && gridDim.z == grid.z);
  EXPECT(blockDim.x == block.x && blockDim.y == block.y && blockDim.z == block.z);
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  const unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
  ++visits[x + grid.x * block.x * (y + grid.y * block.y * z)];
}

void every_thread_runs_once(dim3 grid, dim3 block) {
  const int threads = grid.x * grid.y * grid.z * block.x * block.y * block.z;
  Array<int> visits(threads);
  count_visits<<<grid, block>>>(visits.data, grid, block);
  collect();
  REQUIRE(visits.read() == std::vector<int>(threads, 1));
}

template <class T, int kSide>
__global__ void __launch_bounds__(kSide* kSide) transpose(const T* __restrict__ in, T* out) {
  __shared__ T tile[kSide][kSide + 1];
  const int x = threadIdx.x, y = threadIdx.y, first = blockIdx.x * kSide * kSide;
  tile[y][x] = in[first + y * kSide + x];
  __syncthreads();
  out[first + y * kSide + x] = tile[x][y];
}

template <class T, int kSide>
void transposes() {
  constexpr int kTile = kSide * kSide;
  Array<T> in(small_numbers<T>(1, 3 * kTile)), out(3 * kTile);
  transpose<T, kSide><<<3, dim3(kSide, kSide)>>>(in.data, out.data);
  const std::vector<T> got = out.read();
  for (int i = 0; i < 3 * kTile; ++i) {
    REQUIRE(got[i] == small(1, i / kTile * kTile + i % kSide * kSide + i % kTile / kSide));
  }
}

__device__ int& block_counter() {
  __shared__ int counter;
  return counter;
}

__global__ void static_beside_dynamic(int words) {
  extern __shared__ __align__(16) unsigned char bytes[];
  extern __shared__ int dynamic[];
  __shared__ int fixed[64];
  for (int i = threadIdx.x; i < words; i += blockDim.x) dynamic[i] = blockIdx.x + i;
  fixed[threadIdx.x] = -blockIdx.x;
  if (threadIdx.x == 0) block_counter() = 7 * blockIdx.x;
  __syncthreads();
  EXPECT(dynamic[words - 1 - threadIdx.x] == blockIdx.x + words - 1 - threadIdx.x);
  EXPECT(reinterpret_cast<int*>(bytes)[1] == blockIdx.x + 1);
  EXPECT(fixed[63 - threadIdx.x] == -blockIdx.x);
  EXPECT(block_counter() == 7 * blockIdx.x);
}

void shares_memory() {
  static_beside_dynamic<<<5, 64, 100 * sizeof(int)>>>(100);
  collect();
  constexpr int kLarge = 64 << 10;
  static_beside_dynamic<<<1, 64, kLarge>>>(kLarge / sizeof(int));
  REQUIRE(cudaGetLastError() != cudaSuccess);
  OK(cudaFuncSetAttribute(static_beside_dynamic, cudaFuncAttributeMaxDynamicSharedMemorySize,
                          kLarge));
  static_beside_dynamic<<<2, 64, kLarge>>>(kLarge / sizeof(int));
  collect();
}

__global__ void barriers_vote() {
  EXPECT(__syncthreads_count(threadIdx.x % 3 == 0) == 34);
  EXPECT(__syncthreads_and(threadIdx.x < 100));
  EXPECT(!__syncthreads_and(threadIdx.x < 99));
  EXPECT(__syncthreads_or(threadIdx.x == 99));
  EXPECT(!__syncthreads_or(threadIdx.x == 100));
}

__global__ void barrier_after_some_have_left() {
  __shared__ int places[64];
  if (threadIdx.x >= 64) return;
  places[threadIdx.x] = threadIdx.x;
  __syncthreads();
  EXPECT(places[63 - threadIdx.x] == 63 - threadIdx.x);
}

struct Polynomial {
  int terms[3];
  __device__ int operator()(int x) const { return terms[0] + x * (terms[1] + x * terms[2]); }
};

__constant__ int offsets[4];

// Each thread has its own copy of an argument.
template <class Function>
__global__ void apply(Function function, int x, double scale, int expected) {
  x += threadIdx.x;
  EXPECT(function(x - threadIdx.x) * scale + offsets[3] == expected);
}

void passes_arguments() {
  const int given[] = {5, 100};
  OK(cudaMemcpyToSymbol(offsets, given, sizeof given, 2 * sizeof(int)));
  Polynomial polynomial{{1, 2, 3}};
  apply<<<2, 8>>>(polynomial, 2, 2, 134);
  polynomial.terms[0] = 0;  // the launch has its copy
  collect();
  const int factor = 6;
  apply<<<1, 8>>>([=] __device__(int x) { return factor * x; }, 3, 0.5, 109);
  collect();
  int x = 1, expected = 105;
  double scale = 1;
  void* arguments[] = {&polynomial, &x, &scale, &expected};
  OK(cudaLaunchKernel(apply<Polynomial>, 1, 8, arguments, 0, nullptr));
  collect();
}

void refuses_bad_shapes() {
  barriers_vote<<<1, 1025>>>();
  REQUIRE(cudaPeekAtLastError() != cudaSuccess);
  REQUIRE(cudaGetLastError() != cudaSuccess);
  OK(cudaGetLastError());
  barriers_vote<<<0, 100>>>();
  REQUIRE(cudaGetLastError() != cudaSuccess);
}

int main() {
  every_thread_runs_once(7, 33);
  every_thread_runs_once({3, 2}, {5, 9});
  every_thread_runs_once({2, 3, 4}, {4, 3, 5});
  every_thread_runs_once(1, 1024);
  transposes<float, 16>();
  transposes<short, 5>();
  shares_memory();
  barriers_vote<<<2, 100>>>();
  collect();
  barrier_after_some_have_left<<<2, 128>>>();
  collect();
  passes_arguments();
  refuses_bad_shapes();
  return verdict();
}
