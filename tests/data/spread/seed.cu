// Runs where device memory is the host's. Its output says what each rank saw, and when.
#include <chrono>

#include "cuco.h"

// What one_host.cpp keeps for a communicator.
struct Seen {
  int rank, ranks, device, reductions, poisoned_at;
};

struct State {
  explicit State(cuco::Context& context) : y(context.output<int>("y", 6)) {}
  int* y;
};

struct Schedule {
  Schedule(cuco::Context& context, State& state)
      : y(state.y), seen(reinterpret_cast<Seen*>(context.comm)) {}

  void step(cudaStream_t) {
    *reinterpret_cast<Seen*>(y) = *seen;
    y[5] = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  }

  int* y;
  Seen* seen;
};

CUCO_WORKLOAD(State, Schedule)
