#include "peers.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <iostream>

#include "channel.h"
#include "cuco.h"

namespace cuco::harness {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMostRanks = 4095;

}  // namespace

// All zero at first. The steady clock is the same in every process of a host.
struct Peers::Gate {
  std::atomic<int> arrived;
  std::atomic<unsigned> openings;
  std::atomic<Clock::rep> opened_at;
};

Peers::Peers(const Seat& seat, int ranks)
    : rank_(seat.rank),
      on_host_(std::min(seat.count_on_host, ranks - seat.first_on_host)),
      has_other_hosts_(on_host_ < ranks) {
  // Each rank count has its own gate. Every process sets the same size, so none loses data.
  constexpr size_t kBytes = (kMostRanks + 1) * sizeof(Gate);
  if (ranks > kMostRanks) throw std::runtime_error("too many ranks");
  if (ftruncate(seat.gate_fd, kBytes) != 0) throw std::runtime_error("out of shared memory");
  void* gates = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, seat.gate_fd, 0);
  if (gates == MAP_FAILED) throw std::runtime_error("cannot map shared memory");
  gate_ = static_cast<Gate*>(gates) + ranks;
}

ncclUniqueId Peers::agree_on_id() const {
  ncclUniqueId id{};
  if (rank_ == 0) {
    CUCO_CHECK(ncclGetUniqueId(&id));
    std::vector<std::string> bytes;
    for (const unsigned char byte : id.internal) bytes.push_back(std::to_string(byte));
    reply("address", "\"bytes\":" + json_list(bytes));
  }
  std::string order;
  std::cin >> order;
  for (char& byte : id.internal) {
    int value = 0;
    std::cin >> value;
    byte = static_cast<char>(value);
  }
  if (order != "join" || !std::cin.ignore()) throw std::runtime_error("no address to join");
  return id;
}

Clock::time_point Peers::meet(ncclComm_t comm, cudaStream_t stream) {
  if (has_other_hosts_) meet_other_hosts(comm, stream);
  const unsigned before = gate_->openings;
  if (++gate_->arrived == on_host_) {
    gate_->arrived = 0;
    gate_->opened_at = Clock::now().time_since_epoch().count();
    ++gate_->openings;
  }
  while (gate_->openings == before) sched_yield();  // a sleep would end too late
  return Clock::time_point(Clock::duration(gate_->opened_at.load()));
}

// Hosts share no clock. They leave a reduction within about one network latency of each other.
void Peers::meet_other_hosts(ncclComm_t comm, cudaStream_t stream) {
  if (word_ == nullptr) CUCO_CHECK(cudaMalloc(&word_, sizeof(int)));
  CUCO_CHECK(ncclAllReduce(word_, word_, 1, ncclInt, ncclMax, comm, stream));
  CUCO_CHECK(cudaStreamSynchronize(stream));
}

}  // namespace cuco::harness
