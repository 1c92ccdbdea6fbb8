// Delays on purpose, so that a missing wait loses its race instead of winning it by luck.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <random>

namespace cuco::harness {

// While one exists, this thread's launches and copies are held back at random, on whatever
// stream they go to. That reaches the middle of a step and its side streams.
class LaunchDelays {
 public:
  LaunchDelays(uint64_t seed, int most_microseconds);
  ~LaunchDelays();
  LaunchDelays(const LaunchDelays&) = delete;

  int next_microseconds();

 private:
  std::minstd_rand random_;
  int most_;
};

// Call it before each launch or copy.
void delay_launch(cudaStream_t stream);

// Makes the loopback plugin, if it is loaded, hold each GIN transfer for up to this long.
void delay_deliveries(int most_microseconds);

}  // namespace cuco::harness
