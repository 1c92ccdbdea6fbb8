// Checks made in kernels, and memory for them to work on.
#pragma once

#include <cuda_runtime.h>

#include "host.h"

#define EXPECT(...) expect(__VA_ARGS__, __LINE__)

constexpr int kMostLines = 512;
enum Outcome { kHeld = 1, kBroken = 2 };

static __device__ int outcomes[kMostLines];

static __device__ void expect(bool holds, int line) {
  atomicOr(&outcomes[line], holds ? kHeld : kBroken);
}

// Waits for the kernels launched so far, which must have checked something.
static void collect(int line = __builtin_LINE()) {
  int seen[kMostLines] = {}, any = 0;
  const int none[kMostLines] = {};
  require(cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess, line);
  OK(cudaMemcpyFromSymbol(seen, outcomes, sizeof seen));
  OK(cudaMemcpyToSymbol(outcomes, none, sizeof none));
  for (int each = 0; each < kMostLines; ++each) {
    require((seen[each] & kBroken) == 0, each);
    any |= seen[each];
  }
  require(any != 0, line);
}

template <class T>
class Array {
 public:
  explicit Array(size_t size) : Array(std::vector<T>(size)) {}

  explicit Array(const std::vector<T>& values) : size_(values.size()) {
    OK(cudaMalloc(&data, size_ * sizeof(T)));
    OK(cudaMemcpy(data, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
    // A copy from pageable memory may return before it lands.
    OK(cudaStreamSynchronize(nullptr));
  }

  Array(const Array&) = delete;
  ~Array() { OK(cudaFree(data)); }

  std::vector<T> read() const {
    std::vector<T> values(size_);
    OK(cudaMemcpy(values.data(), data, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

  T* data = nullptr;

 private:
  size_t size_;
};

// Small whole numbers, which every type holds and multiplies exactly.
inline __host__ __device__ int small(int seed, int i) {
  return (i * 37 + i / 7 + seed * 11) % 7 - 3;
}

template <class T>
std::vector<T> small_numbers(int seed, int count) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T(float(small(seed, i)));
  return values;
}
