#include "delays.h"

#include <utility>

#include "interpose.h"
#include "kernels.h"

namespace cuco::harness {
namespace {

thread_local LaunchDelays* active = nullptr;

}  // namespace

LaunchDelays::LaunchDelays(uint64_t seed, int most_microseconds)
    : random_(seed), most_(most_microseconds) {
  if (most_ > 0) active = this;
}

LaunchDelays::~LaunchDelays() { active = nullptr; }

int LaunchDelays::next_microseconds() { return random_() % 3 == 0 ? random_() % (most_ + 1) : 0; }

void delay_launch(cudaStream_t stream) {
  // A stall captured into a graph would be replayed in timed steps.
  if (active == nullptr || is_capturing(stream)) return;
  LaunchDelays* delays = std::exchange(active, nullptr);  // the stall is a launch too
  if (const int microseconds = delays->next_microseconds()) stall(microseconds, stream);
  active = delays;
}

void delay_deliveries(int most_microseconds) {
  if (void* set = in_loopback("cuco_loopback_delay")) {
    reinterpret_cast<void (*)(int)>(set)(most_microseconds);
  }
}

}  // namespace cuco::harness
