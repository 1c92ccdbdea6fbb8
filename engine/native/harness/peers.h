// For a process that holds one rank: how it meets the processes that hold the others.
#pragma once

#include <cuda_runtime.h>
#include <nccl.h>

#include <chrono>

namespace cuco::harness {

struct Seat {
  int rank;
  int device;
  // The ranks on this host are these, in the largest world.
  int first_on_host;
  int count_on_host;
  int gate_fd;  // a file in memory that they all have open
};

class Peers {
 public:
  Peers(const Seat& seat, int ranks);

  // Rank 0 makes it, and the referee hands it round.
  ncclUniqueId agree_on_id() const;

  // Returns once every rank has called it, with the moment when this host's were let go.
  std::chrono::steady_clock::time_point meet(ncclComm_t comm, cudaStream_t stream);

 private:
  struct Gate;

  void meet_other_hosts(ncclComm_t comm, cudaStream_t stream);

  int rank_;
  int on_host_;
  bool has_other_hosts_;
  Gate* gate_;
  void* word_ = nullptr;  // on the device
};

}  // namespace cuco::harness
