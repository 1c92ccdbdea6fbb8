// One rank's outstanding transfers: in order for each context and peer, as GIN promises, and in
// no order otherwise. NCCL drives one set of queues from one thread.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <random>
#include <utility>

#include "cuco.h"
#include "link.h"

namespace cuco::loopback {

using Clock = std::chrono::steady_clock;

inline std::atomic<int> most_delay_microseconds = 0;

class Queues;

struct Request {
  Queues* queues;
  Transfer transfer;
  Clock::time_point due;
  cudaEvent_t arrived = nullptr;
  bool done = false;
};

class Queues {
 public:
  explicit Queues(int rank) : rank(rank) {}

  ~Queues() {
    for (cudaEvent_t event : spare_events_) cudaEventDestroy(event);
  }

  Request* add(int context, int peer, const Transfer& transfer) {
    const std::chrono::microseconds delay(random_() % (most_delay_microseconds + 1));
    Request* request = new Request{this, transfer, Clock::now() + delay};
    Lane& lane = lanes_[{context, peer}];
    lane.held.push_back(request);
    start_due(lane);
    return request;
  }

  void progress() {
    if (Clock::now() < next_poll_) return;
    for (auto& [name, lane] : lanes_) {
      start_due(lane);
      retire_arrived(lane);
    }
    next_poll_ = Clock::now() + kPollInterval;
  }

  const int rank;

 private:
  // Polling takes a lock in the driver, which the ranks need for their launches.
  static constexpr std::chrono::microseconds kPollInterval{5};

  struct Lane {
    std::deque<Request*> held;
    std::deque<Request*> moving;
  };

  void start_due(Lane& lane) {
    while (!lane.held.empty() && lane.held.front()->due <= Clock::now()) {
      Request* request = lane.held.front();
      request->arrived = take_event();
      start(request->transfer, request->arrived);
      lane.held.pop_front();
      lane.moving.push_back(request);
    }
  }

  void retire_arrived(Lane& lane) {
    while (!lane.moving.empty()) {
      Request* request = lane.moving.front();
      const cudaError_t status = cudaEventQuery(request->arrived);
      if (status == cudaErrorNotReady) return;
      CUCO_CHECK(status);
      spare_events_.push_back(request->arrived);
      request->done = true;
      lane.moving.pop_front();
    }
  }

  cudaEvent_t take_event() {
    cudaEvent_t event;
    if (spare_events_.empty()) {
      CUCO_CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    } else {
      event = spare_events_.back();
      spare_events_.pop_back();
    }
    return event;
  }

  std::map<std::pair<int, int>, Lane> lanes_;
  std::vector<cudaEvent_t> spare_events_;
  std::minstd_rand random_{std::random_device{}()};
  Clock::time_point next_poll_;
};

}  // namespace cuco::loopback
