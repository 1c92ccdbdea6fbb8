#include "instance.h"

#include <atomic>
#include <chrono>

#include "delays.h"

namespace cuco::harness {
namespace {

// A report must fit in one reply.
constexpr size_t kSpansOfARank = 2048;
constexpr size_t kSpansOfTheLink = 4096;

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
  recorders_.clear();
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

void Instance::record(uint64_t key) {
  const Round round{{key}};
  recorders_.resize(world_.ranks() + 1);
  std::unique_ptr<Recorder>& link = recorders_.back();
  world_.each([&](int index) {
    const cudaStream_t stream = world_.stream(index);
    if (!recorders_[index]) recorders_[index] = std::make_unique<Recorder>(kSpansOfARank, stream);
    if (index != world_.first()) return;
    if (!link) link = std::make_unique<Recorder>(kSpansOfTheLink, stream);
    link->reset(stream);
  });
  delay_deliveries(0);
  record_deliveries(link.get());
  const std::vector<std::string> milliseconds = run_together(round, true);
  record_deliveries(nullptr);
  reply("stopped", "\"ms\":" + json_list(milliseconds));
  collect(round);
  report_spans();
}

void Instance::report_spans() {
  std::vector<std::string> reports(recorders_.size());
  const Recorder& link = *recorders_.back();
  world_.each([&](int index) {
    const Recorder& own = *recorders_[index];
    // Ranks on one GPU share an origin, which aligns them exactly.
    const Origin& first = recorders_[world_.first()]->origin();
    const Origin& origin = own.origin().device == first.device ? first : own.origin();
    reports[index] = own.report(origin, start_, world_.stream(index));
    if (index == world_.first()) reports.back() = link.report(first, start_, nullptr);
  });
  std::erase(reports, "");  // those of other processes
  for (const std::string& report : reports) reply("spans", report);
}

// Each rank's time runs from the common start to its own stop.
std::vector<std::string> Instance::run_together(const Round& round, bool is_recorded) {
  StartingGate gate(world_.ranks());
  std::vector<std::string> milliseconds(world_.ranks());
  world_.each([&](int index) {
    Rank& rank = *ranks_[index];
    rank.prepare(round.keys[0]);
    rank.drain();
    Recorder* recorder = is_recorded ? recorders_[index].get() : nullptr;
    if (recorder != nullptr) recorder->reset(world_.stream(index));
    const Clock::time_point start = world_.is_spread() ? world_.meet() : gate.arrive();
    rank.step(0, 0, 0, recorder);
    rank.await_stop();
    const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
    milliseconds[index] = std::to_string(elapsed.count());
    if (index == world_.first()) start_ = start;
    rank.drain();
  });
  std::erase(milliseconds, "");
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
    if (world_.is_spread()) world_.meet();  // that waited for this process's work alone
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
  for (const auto& rank : ranks_) {
    if (rank) items.push_back(describe(*rank));
  }
  return json_list(items);
}

}  // namespace cuco::harness
