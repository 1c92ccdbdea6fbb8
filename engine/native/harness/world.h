// A set of ranks: a thread, a stream and a communicator each. This process holds all, or one.
#pragma once

#include <cuda_runtime.h>
#include <nccl.h>

#include <barrier>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "peers.h"

namespace cuco::harness {

// Lives until the process ends.
class World {
 public:
  World(int ranks, bool shared_gpu);
  World(int ranks, const Seat& seat);

  // Runs `work(rank)` on the thread of each rank that is here, and waits for every rank, here or
  // not. An exception ends the process.
  void each(std::function<void(int)> work);

  // Whether the other ranks are in other processes. Only then, and within `each`, call `meet`.
  bool is_spread() const { return peers_.has_value(); }
  std::chrono::steady_clock::time_point meet() {
    return peers_->meet(comm(first_), stream(first_));
  }

  int first() const { return first_; }  // of the ranks that are here
  int ranks() const { return static_cast<int>(comms_.size()); }
  ncclComm_t comm(int rank) const { return comms_[rank]; }
  cudaStream_t stream(int rank) const { return streams_[rank]; }

 private:
  void serve(int rank);

  std::vector<ncclComm_t> comms_;
  std::vector<cudaStream_t> streams_;
  std::function<void(int)> work_;
  std::barrier<> turn_;
  int first_ = 0;
  std::optional<Peers> peers_;
};

}  // namespace cuco::harness
