// Threads that meet: barriers, shuffles and votes.
#include <bit>
#include <cstring>

#include "findings.h"
#include "grid.h"

namespace cuco::emu {
namespace {

using Threads = std::vector<Thread*>;

bool same_call(const char* a, const char* b) { return a == b || (a && b && strcmp(a, b) == 0); }

[[noreturn]] void diverge(const Thread& thread, const std::string& what,
                          const void* other = nullptr) {
  stop({"divergence",
        text("rank ", thread.rank, ", block ", thread.stamp.block, ": ", what,
             ". Every thread of a group must make the same calls in the same order"),
        {thread.site, other},
        {thread.rank}});
}

[[noreturn]] void part_ways(const Thread& a, const char* a_call, const Thread& b,
                            const char* b_call) {
  const auto place = [](const Thread& thread, const char* call) {
    return text("thread ", thread.stamp.thread, " is in ", call ? call : "a barrier or shuffle",
                " at ", line_of(thread.site));
  };
  const auto story = text(place(a, a_call), " while ", place(b, b_call));
  a_call || !b_call ? diverge(a, story, b.site) : diverge(b, story, a.site);
}

[[noreturn]] void left_early(const Thread& thread, const char* call) {
  diverge(thread, text("some threads of the coop ended without calling ", call, " at ",
                       line_of(thread.site)));
}

void pool(Knowledge& all, const Knowledge& own) {
  if (own && own != all) all = join(all, own);
}

// Each member comes to know what any of them knew. Their fences are pooled as well: programs fence
// in every thread, meet, and let one thread raise the flag, as NCCL itself does.
void pool_knowledge(const Threads& members) {
  Knowledge known;
  ByScope<Knowledge> pending, fenced;
  bool learns = false, unfenced = false;
  for (Thread* member : members) {
    unfenced |= member->has_unfenced_stores;
    if (!member->has_synchronised) continue;
    learns = true;
    pool(known, member->known);
    for (const Scope scope : kScopes) {
      pool(pending[scope], member->pending[scope]);
      pool(fenced[scope], member->fenced[scope]);
    }
  }
  for (Thread* member : members) {
    member->has_unfenced_stores = unfenced;
    if (!learns) continue;
    member->known = known, member->pending = pending, member->fenced = fenced;
    member->has_synchronised = true;
  }
}

// `synced` is the time of the block or warp that the members make up, or null if they are fewer.
void order_memory(const Threads& members, uint32_t* synced) {
  uint32_t latest = 0;
  for (const Thread* member : members) latest = std::max(latest, member->stamp.time);
  if (synced != nullptr) {
    *synced = latest;
  } else {
    std::vector<Fact> facts;
    for (const Thread* member : members) facts.push_back(Fact::thread(member->stamp, false));
    members[0]->acquire(with(members[0]->release(), std::move(facts)));
  }
  pool_knowledge(members);
  for (Thread* member : members) member->set_time(latest + 1);
}

void wait_for_group(Thread& thread, const char* what) {
  thread.awaits_own_group = true;
  block(what);
  thread.awaits_own_group = false;
}

void wake_others(const Threads& members) {
  for (Thread* member : members) {
    if (member != current_thread) make_ready(member);
  }
}

bool try_to_open(Block& block, Barrier& barrier) {
  const bool whole_block = &barrier == &block.barrier;
  size_t running = block.running, present = block.threads;
  if (!whole_block) {
    running = 0, present = 32 * barrier.warps;
    for (int i = 0; i < barrier.warps; ++i) {
      running += std::popcount(block.warps[barrier.first_warp + i].running);
    }
  }
  Threads& members = barrier.waiting;
  if (members.empty() || members.size() < running) return false;
  if (barrier.call && running < present) left_early(*members[0], barrier.call);
  uint64_t votes = 0;
  for (const Thread* member : members) votes += member->meeting.value;
  for (Thread* member : members) {
    member->meeting.result = votes;
    member->is_leader = member == members[0];
  }
  order_memory(members, whole_block ? &block.synced : nullptr);
  wake_others(members);
  members.clear();
  return true;
}

int pass(Thread& thread, Barrier& barrier, int line, bool vote, const char* call) {
  if (barrier.waiting.empty()) {
    barrier.line = line, barrier.call = call;
  } else if (line != barrier.line || !same_call(call, barrier.call)) {
    part_ways(thread, call, *barrier.waiting[0], barrier.call);
  }
  thread.meeting.value = vote;
  barrier.waiting.push_back(&thread);
  if (!try_to_open(*thread.block, barrier)) wait_for_group(thread, "the rest of its block");
  return thread.meeting.result;
}

void share_bytes(const Threads& members, uint32_t lanes) {
  const size_t size = members[0]->meeting.bytes->size();
  const auto all = std::make_shared<std::vector<char>>(32 * size);
  for (Thread* member : members) {
    const std::vector<char>& own = *member->meeting.bytes;
    memcpy(all->data() + member->lane() * size, own.data(), std::min(size, own.size()));
    member->meeting.bytes = all;
    member->meeting.result = lanes;
  }
}

void hand_out_results(Warp& warp, const Threads& members, uint32_t lanes) {
  const Meeting::Kind kind = members[0]->meeting.kind;
  if (kind == Meeting::Kind::instruction) return;
  if (kind == Meeting::Kind::gather) return share_bytes(members, lanes);
  if (kind == Meeting::Kind::sync) {
    return order_memory(members, lanes == warp.running ? &warp.synced : nullptr);
  }
  uint32_t votes = 0;
  for (const Thread* member : members)
    votes |= uint32_t(member->meeting.value != 0) << member->lane();
  for (Thread* member : members) {
    Meeting& own = member->meeting;
    const bool met = unsigned(own.from_lane) < 32 && lanes >> own.from_lane & 1;
    own.result = kind != Meeting::Kind::shuffle ? votes
                 : met                          ? warp.lanes[own.from_lane]->meeting.value
                                                : own.value;
  }
}

bool try_to_meet(Warp& warp, const Thread& one) {
  static Threads members;
  const Meeting& meeting = one.meeting;
  const uint32_t lanes = meeting.mask & warp.running;
  if ((warp.waiting & lanes) != lanes) return false;
  members.clear();
  for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
    Thread* member = warp.lanes[std::countr_zero(rest)];
    if ((member->meeting.mask & warp.running) != lanes) return false;
    members.push_back(member);
  }
  for (const Thread* member : members) {
    if (member->meeting.kind != meeting.kind || !same_call(member->meeting.call, meeting.call)) {
      part_ways(one, meeting.call, *member, member->meeting.call);
    }
  }
  if (meeting.call && lanes != (meeting.mask & warp.present)) left_early(one, meeting.call);
  hand_out_results(warp, members, lanes);
  warp.waiting &= ~lanes;
  wake_others(members);
  return true;
}

uint64_t meet_lanes(Meeting::Kind kind, uint32_t mask, uint64_t value, int from_lane = 0,
                    const char* call = nullptr) {
  Thread& thread = device_thread();
  const uint32_t own = 1u << thread.lane();
  if ((mask & own) == 0) {
    diverge(thread, text("lane ", thread.lane(), " is not in the mask at ", line_of(thread.site)));
  }
  Meeting& meeting = thread.meeting;
  meeting.kind = kind, meeting.mask = mask, meeting.call = call;
  meeting.value = value, meeting.from_lane = from_lane;
  Warp& warp = thread.warp();
  warp.lanes[thread.lane()] = &thread;
  warp.waiting |= own;
  if (!try_to_meet(warp, thread)) wait_for_group(thread, "the other lanes in its mask");
  return meeting.result;
}

void meet_other_blocks(Thread& thread) {
  Launch& launch = *thread.block->launch;
  launch.arriving = join(launch.arriving, thread.release());
  launch.arriving_tasks.push_back(trace::latest());
  const uint64_t round = launch.rounds;
  if (launch.arriving_tasks.size() == launch.blocks) {
    launch.agreed = std::move(launch.arriving);
    launch.agreed_task = trace::add({"wait", "lsa", std::exchange(launch.arriving_tasks, {})});
    ++launch.rounds;
    launch.changed.wake_all();
  }
  launch.changed.until([&] { return launch.rounds > round; },
                       [] { return "the other blocks of its grid"; });
  thread.acquire(launch.agreed);
  thread.block->task = launch.agreed_task;
}

}  // namespace

void leave_groups(Thread& thread) {
  Warp& warp = thread.warp();
  for (int lane = 0; lane < 32; ++lane) {
    if (warp.waiting >> lane & 1) try_to_meet(warp, *warp.lanes[lane]);
  }
  try_to_open(*thread.block, thread.block->barrier);
  for (auto& [id, barrier] : thread.block->named_barriers) try_to_open(*thread.block, barrier);
}

void in_unison(const char* name, void (*execute)(void* const* lanes)) {
  Thread& thread = device_thread();
  Warp& warp = thread.warp();
  if (warp.present != ~0u) stop("crash", text(name, " needs all 32 lanes of a warp"));
  // The last lane does not wait, so it has the results in place before any other goes on.
  const bool is_last = (warp.waiting | 1u << thread.lane()) == ~0u;
  meet_lanes(Meeting::Kind::instruction, ~0u, 0, 0, name);
  if (!is_last) return;
  void* lanes[32];
  for (int i = 0; i < 32; ++i) lanes[i] = warp.lanes[i]->meeting.operands;
  execute(lanes);
}

int sync_block(int line, bool vote, const char* call) {
  CUCO_CALLED();
  Thread& thread = device_thread();
  return pass(thread, thread.block->barrier, line, vote, call);
}

void sync_warps(int first, int count, int id, const char* call) {
  CUCO_CALLED();
  Thread& thread = device_thread();
  const int own = thread.stamp.thread / 32;
  if (own < first || own >= first + count || 32u * (first + count) > thread.block->threads) {
    diverge(thread, text("warp ", own, " uses a span of ", count, " warps from warp ", first,
                         " that leaves it out or exceeds the block"));
  }
  if (id < 0 || id > 14) stop("out-of-range", text("a warp span's id is ", id, ", not 0 to 14"));
  // Spans take turns on a named barrier of the hardware, which counts threads and not which ones.
  Barrier& barrier = thread.block->named_barriers[id];
  const bool other_span =
      barrier.warps > 0 && (barrier.first_warp != first || barrier.warps != count);
  if (other_span && !(barrier.waiting.empty() && thread.follows(barrier.last_use))) {
    stop("misuse", text("two spans of warps use id ", id, " at once. Give each its own id"));
  }
  barrier.first_warp = first, barrier.warps = count, barrier.last_use = thread.stamp;
  pass(thread, barrier, 0, false, call);
}

void sync_grid() {
  CUCO_CALLED();
  Thread& thread = device_thread();
  if (!thread.block->launch->shape.cooperative) {
    stop("misuse", "a grid can synchronise only if cudaLaunchCooperativeKernel launched it");
  }
  pass(thread, thread.block->barrier, -1, false, nullptr);
  if (thread.is_leader) meet_other_blocks(thread);
  pass(thread, thread.block->barrier, -1, false, nullptr);
}

void sync_lanes(uint32_t mask, const char* call) {
  CUCO_CALLED();
  meet_lanes(Meeting::Kind::sync, mask, 0, 0, call);
}

uint64_t shuffle(uint32_t mask, uint64_t value, int from_lane) {
  CUCO_CALLED();
  return meet_lanes(Meeting::Kind::shuffle, mask, value, from_lane);
}

uint32_t ballot(uint32_t mask, bool vote) {
  CUCO_CALLED();
  return meet_lanes(Meeting::Kind::ballot, mask, vote);
}

uint32_t gather(uint32_t mask, const void* value, size_t bytes, void* all) {
  CUCO_CALLED();
  Meeting& meeting = device_thread().meeting;
  const char* own = static_cast<const char*>(value);
  meeting.bytes = std::make_shared<std::vector<char>>(own, own + bytes);
  const uint32_t lanes = meet_lanes(Meeting::Kind::gather, mask, 0);
  memcpy(all, meeting.bytes->data(), std::min(32 * bytes, meeting.bytes->size()));
  return lanes;
}

// A lane goes to the back of the queue, so that the others get as far as they can meanwhile.
uint32_t active_lanes() {
  CUCO_CALLED();
  Thread& thread = device_thread();
  Warp& warp = thread.warp();
  warp.lanes[thread.lane()] = &thread;
  warp.converging |= 1u << thread.lane();
  make_ready(&thread);
  block(nullptr);
  if ((warp.converging >> thread.lane() & 1) == 0) return thread.meeting.result;
  uint32_t together = 0;
  for (int lane = 0; lane < 32; ++lane) {
    if (warp.converging >> lane & 1 && warp.lanes[lane]->site == thread.site)
      together |= 1u << lane;
  }
  for (int lane = 0; lane < 32; ++lane) {
    if (together >> lane & 1) warp.lanes[lane]->meeting.result = together;
  }
  warp.converging &= ~together;
  return together;
}

}  // namespace cuco::emu
