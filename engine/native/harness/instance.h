// A program set up at one shape on one world, and the rounds that it runs.
#pragma once

#include "rank.h"
#include "world.h"

namespace cuco::harness {

// Warm-up, checking and timing are all this one thing, so a candidate cannot tell them apart.
struct Round {
  // One step for each key, back to back with no barrier between them.
  std::vector<uint64_t> keys;
  // Above 0, ranks, launches and deliveries are held back at random, and the time means nothing.
  int delay_microseconds = 0;
};

// Every method sends its own replies.
class Instance {
 public:
  Instance(World& world, Factory create, const Shape& shape, int depth);
  ~Instance();

  void run(const Round& round);
  // One calm step, and when each piece of it ran.
  void record(uint64_t key);
  void publish_inputs(uint64_t key);

 private:
  std::vector<std::string> run_together(const Round& round, bool is_recorded = false);
  void run_delayed(const Round& round);
  void collect(const Round& round);
  void report_spans();
  std::string of_each_rank(const std::function<std::string(Rank&)>& describe);

  World& world_;
  size_t depth_;
  std::vector<std::unique_ptr<Rank>> ranks_;  // null for those of other processes
  Clock::time_point start_;                   // of the latest calm step
  // One for each rank, then the link's. There are none until a step is recorded.
  std::vector<std::unique_ptr<Recorder>> recorders_;
};

}  // namespace cuco::harness
