#include "instance.h"

#include <atomic>
#include <chrono>

#include "delays.h"

namespace cuco::harness {
namespace {

using Clock = std::chrono::steady_clock;

// Starts all ranks together. It spins, because waking a thread takes tens of microseconds.
class StartingGate {
 public:
  explicit StartingGate(int ranks) : missing_(ranks) {}

  Clock::time_point arrive() {
    if (--missing_ == 0) {
      start_ = Clock::now();
      open_ = true;
    }
    while (!open_) {
    }
    return start_;
  }

 private:
  std::atomic<int> missing_;
  std::atomic<bool> open_ = false;
  Clock::time_point start_;
};

}  // namespace

Instance::Instance(World& world, Factory create, const Shape& shape, int depth)
    : world_(world), depth_(depth), ranks_(world.ranks()) {
  world_.each([&](int rank) {
    ranks_[rank] = std::make_unique<Rank>(rank, world.ranks(), world.comm(rank), world.stream(rank),
                                          shape, depth);
    ranks_[rank]->set_up(create);
  });
  reply("opened", "\"tensors\":" + of_each_rank([](Rank& rank) { return rank.layout(false); }));
}

Instance::~Instance() {
  world_.each([&](int rank) { ranks_[rank].reset(); });
  reply("closed");
}

void Instance::run(const Round& round) {
  const size_t most = round.delay_microseconds > 0 ? depth_ : 1;
  if (round.keys.empty() || round.keys.size() > most) fail("wrong number of steps in a round");
  delay_deliveries(round.delay_microseconds);
  std::vector<std::string> milliseconds;
  if (round.delay_microseconds > 0) {
    run_delayed(round);
  } else {
    milliseconds = run_together(round);
  }
  reply("stopped", "\"ms\":" + json_list(milliseconds));
  collect(round);
}

// Each rank's time runs from the common start to its own stop.
std::vector<std::string> Instance::run_together(const Round& round) {
  StartingGate gate(world_.ranks());
  std::vector<std::string> milliseconds(world_.ranks());
  world_.each([&](int index) {
    Rank& rank = *ranks_[index];
    rank.prepare(round.keys[0]);
    rank.drain();
    const Clock::time_point start = gate.arrive();
    rank.step(0, 0, 0);
    rank.await_stop();
    const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
    milliseconds[index] = std::to_string(elapsed.count());
    rank.drain();
  });
  return milliseconds;
}

void Instance::run_delayed(const Round& round) {
  world_.each([&](int index) {
    Rank& rank = *ranks_[index];
    for (size_t slot = 0; slot < round.keys.size(); ++slot) {
      const uint64_t key = round.keys[slot];
      if (slot > 0) rank.audit_inputs(round.keys[slot - 1]);
      const bool is_late = mix(key) % world_.ranks() == static_cast<uint64_t>(index);
      if (is_late) stall(2 * round.delay_microseconds, world_.stream(index));
      rank.prepare(key);
      rank.step(static_cast<int>(slot), round.delay_microseconds, mix(~key + index));
    }
    rank.drain();
  });
}

void Instance::collect(const Round& round) {
  world_.each([&](int index) {
    // Nothing may stay on the GPU to slow down whoever is timed next.
    CUCO_CHECK(cudaDeviceSynchronize());
    ranks_[index]->audit_inputs(round.keys.back());
    ranks_[index]->publish_outputs(static_cast<int>(round.keys.size()));
  });
  reply("collected",
        "\"changed_inputs\":" + of_each_rank([](Rank& rank) { return rank.flagged(true); }) +
            ",\"late_outputs\":" + of_each_rank([](Rank& rank) { return rank.flagged(false); }));
}

void Instance::publish_inputs(uint64_t key) {
  world_.each([&](int rank) { ranks_[rank]->publish_inputs(key); });
  reply("inputs", "\"tensors\":" + of_each_rank([](Rank& rank) { return rank.layout(true); }));
}

std::string Instance::of_each_rank(const std::function<std::string(Rank&)>& describe) {
  std::vector<std::string> items;
  for (const auto& rank : ranks_) items.push_back(describe(*rank));
  return json_list(items);
}

}  // namespace cuco::harness
