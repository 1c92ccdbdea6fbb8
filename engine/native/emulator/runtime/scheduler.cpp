#include "scheduler.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "grid.h"
#include "options.h"

namespace cuco::emu {
namespace {

// A loop may count its tries or watch a clock, so spinning goes on this long before it is a hang.
constexpr uint64_t kIdleTurns = 1'000'000;
constexpr int kIdleSweeps = 8;
constexpr uint32_t kRepeatsUntilPatient = 2;

// Parked actors. Each is on two such lists, and the first to wake it outdates its other entry.
class Sleepers {
 public:
  void add(Actor* actor) {
    if (entries_.size() == entries_.capacity()) {
      std::erase_if(entries_, [](const Entry& each) { return each.nap != each.actor->naps; });
      entries_.reserve(2 * entries_.size());
    }
    entries_.push_back({actor, actor->naps});
  }

  // False if there was nobody to wake.
  bool wake() {
    bool any = false;
    for (const auto& [actor, nap] : entries_) {
      if (nap == actor->naps) ++actor->naps, make_ready(actor), any = true;
    }
    entries_.clear();
    return any;
  }

 private:
  struct Entry {
    Actor* actor;
    uint64_t nap;
  };
  std::vector<Entry> entries_;
};

struct Delivery {
  const void* lane;
  bool in_order;
  std::function<void()> deliver;
};

std::deque<Actor*> ready[kMostRanks];
std::unordered_map<const volatile void*, Sleepers> pollers;
// A restless one looks again after any progress. A patient one watches a single word, so short of
// a change to that it looks only when nothing else is left to happen.
Sleepers restless, patient;
std::map<uint64_t, Delivery> deliveries;  // numbered as they were sent
std::unordered_map<const void*, std::set<uint64_t>> deliveries_by_lane;
Policy chosen_policy;
uint64_t turns = 0, progress = 0;
int idle_sweeps = 0;

// The first six each force one kind of hazard, whatever the seed. The rest are drawn from it.
Policy choose_policy() {
  using enum Policy::Blocks;
  using enum Policy::Signals;
  const int last = options.ranks - 1;
  if (options.traced) return {last, ascending, oldest_first};
  const Policy fixed[] = {{last, ascending, oldest_last}, {0, opposed, oldest_last, true},
                          {last, descending, at_once},    {0, ascending, at_once, false, true},
                          {last, ascending, at_once},     {0, descending, at_once}};
  if (options.schedule < std::ssize(fixed)) return fixed[options.schedule];
  if (options.schedule % 2 == 0) return {-1, shuffled, at_random};
  const int laggard = (options.seed + options.schedule / 2) % options.ranks;
  return {laggard, shuffled, chance()() % 2 ? at_once : oldest_last};
}

int after(int rank) {
  return (rank + (policy().counts_down ? options.ranks - 1 : 1)) % options.ranks;
}

int first_in_turn() {
  return policy().laggard < 0 ? chance()() % options.ranks : after(policy().laggard);
}

Actor* next_actor() {
  for (int i = 0, rank = first_in_turn(); i < options.ranks; ++i, rank = after(rank)) {
    if (ready[rank].empty() && !start_block(rank)) continue;
    Actor* actor = ready[rank].front();
    ready[rank].pop_front();
    return actor;
  }
  return nullptr;
}

void take_turn(Actor* actor) {
  ++turns;
  current = actor;
  current_thread = nullptr;
  actor->on_resume();
  actor->resume();
}

bool delivery_is_due() {
  if (deliveries.empty()) return false;
  const Policy::Signals signals = policy().signals;
  return signals == Policy::Signals::at_once ||
         (signals == Policy::Signals::at_random && chance()() % 64 == 0);
}

uint64_t choose_delivery() {
  const uint64_t oldest = deliveries.begin()->first, newest = deliveries.rbegin()->first;
  uint64_t from = policy().signals == Policy::Signals::oldest_last ? newest : oldest;
  if (policy().signals == Policy::Signals::at_random) from += chance()() % (newest - oldest + 1);
  const auto& [number, chosen] = *deliveries.lower_bound(from);
  return chosen.in_order ? *deliveries_by_lane[chosen.lane].begin() : number;
}

void deliver_one() {
  const auto chosen = deliveries.extract(choose_delivery());
  deliveries_by_lane[chosen.mapped().lane].erase(chosen.key());
  chosen.mapped().deliver();
  note_progress();
}

// When nobody is ready: spinning threads look again, then a signal arrives, then they spin on.
bool stir() {
  static uint64_t seen = 0, idle_since = 0;
  if (std::exchange(seen, progress) != progress) {
    idle_since = turns, idle_sweeps = 0;
    if (restless.wake()) return true;
  }
  if (!deliveries.empty()) return deliver_one(), true;
  if (++idle_sweeps > kIdleSweeps && turns - idle_since > kIdleTurns) return false;
  const bool any_restless = restless.wake();
  return patient.wake() || any_restless;
}

void sleep_on(const volatile void* at, const char* what, Sleepers* also) {
  pollers[at].add(current);
  if (also != nullptr) also->add(current);
  block(what);
}

bool is_outranked(int own) {
  if (policy().laggard < 0) return chance()() % 8 == 0;
  for (int rank = first_in_turn(); rank != own; rank = after(rank)) {
    if (!ready[rank].empty()) return true;
  }
  return false;
}

}  // namespace

const Policy& policy() { return chosen_policy; }

std::mt19937_64& chance() {
  static std::mt19937_64 generator(options.seed * 1009 + options.schedule);
  return generator;
}

void run_everyone() {
  chosen_policy = choose_policy();
  while (true) {
    if (delivery_is_due()) {
      deliver_one();
    } else if (Actor* actor = next_actor()) {
      take_turn(actor);
    } else if (!stir()) {
      return;
    }
  }
}

void make_ready(Actor* actor, bool first) {
  first ? ready[actor->rank].push_front(actor) : ready[actor->rank].push_back(actor);
}

void block(const char* what) {
  Actor* self = current;
  self->awaits = what;
  self->on_suspend();
  self->suspend();
  self->awaits = nullptr;
}

void give_way() {
  if (!is_outranked(current->rank) && !delivery_is_due()) return;
  make_ready(current, policy().laggard >= 0);
  block(nullptr);
}

void poll(const volatile void* at, uint64_t value) {
  Actor::Polling& polling = current->polling;
  if (polling.at == at && polling.value == value) {
    const bool is_patient = ++polling.repeats > kRepeatsUntilPatient;
    return sleep_on(at, "a flag that nobody sets", is_patient ? &patient : &restless);
  }
  polling.repeats = 0;
  if (std::has_single_bit(++polling.reads)) polling.at = at, polling.value = value;
  current->has_synchronised = true;
}

void park(const volatile void* at, const char* what, bool may_give_up) {
  sleep_on(at, what, may_give_up ? &restless : nullptr);
}

// The first sweep may yet rouse a patient poller.
bool all_are_idle() { return idle_sweeps > 1; }

void wake_pollers(const volatile void* at) {
  note_progress();
  if (auto found = pollers.extract(at)) found.mapped().wake();
}

void note_progress() { ++progress; }

void send_later(const void* lane, bool in_order, std::function<void()> deliver) {
  static uint64_t sent = 0;
  deliveries[++sent] = {lane, in_order, std::move(deliver)};
  deliveries_by_lane[lane].insert(sent);
}

void WaitList::wait(std::string what) {
  waiting_.push_back(current);
  current->awaits_text = std::move(what);
  block(current->awaits_text.c_str());
}

void WaitList::wake_all() {
  note_progress();
  for (Actor* actor : waiting_) make_ready(actor);
  waiting_.clear();
}

}  // namespace cuco::emu
