// The harness's own device work. Everything is enqueued on the given stream.
#pragma once

#include "cuco.h"

namespace cuco::harness {

// An input's values are a pure function of a key, so that two processes draw the same ones and
// nobody can draw them before the key is known.
struct Draw {
  void* data;
  size_t count;
  Type type;
  Fill::Kind kind;
  float offset;
  float scale;
  const float* cumulative;  // for a choice: on the device, rising to 1
  int choices;
};

void draw(const Draw& input, uint64_t key, cudaStream_t stream);

// These set *flag if any value differs.
void flag_if_not_drawn(const Draw& input, uint64_t key, int* flag, cudaStream_t stream);
void flag_if_different(const void* a, const void* b, size_t bytes, int* flag, cudaStream_t stream);

void stall(int microseconds, cudaStream_t stream);

// SplitMix64's output function.
__host__ __device__ inline uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace cuco::harness
