// A set of ranks: a thread, a stream and a communicator each.
#pragma once

#include <cuda_runtime.h>
#include <nccl.h>

#include <barrier>
#include <functional>
#include <thread>
#include <vector>

namespace cuco::harness {

// Lives until the process ends.
class World {
 public:
  World(int ranks, bool shared_gpu);

  // Runs `work(rank)` on every rank's thread and waits. An exception ends the process.
  void each(std::function<void(int)> work);

  int ranks() const { return static_cast<int>(comms_.size()); }
  ncclComm_t comm(int rank) const { return comms_[rank]; }
  cudaStream_t stream(int rank) const { return streams_[rank]; }

 private:
  void serve(int rank);

  std::vector<ncclComm_t> comms_;
  std::vector<cudaStream_t> streams_;
  std::function<void(int)> work_;
  std::barrier<> turn_;
};

}  // namespace cuco::harness
