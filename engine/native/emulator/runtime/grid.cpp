#include "grid.h"

#include <numeric>

#include "findings.h"
#include "options.h"

// Programs see these as constants, so that reading them costs no check.
uint3 running_thread asm("threadIdx"), running_block asm("blockIdx");
uint3 running_block_size asm("blockDim"), running_grid_size asm("gridDim");

namespace cuco::emu {
namespace {

constexpr uint64_t kRoomPerSm = 1 << 20;

struct Device {
  std::vector<Launch*> starting;
  uint64_t room = kSms * kRoomPerSm;
};

Device devices[kMostRanks];

template <typename T>
class Spares {
 public:
  T* take() {
    if (spare_.empty()) return new T();
    T* item = spare_.back();
    spare_.pop_back();
    return item;
  }
  void give_back(T* item) { spare_.push_back(item); }

 private:
  std::vector<T*> spare_;
};

Spares<Thread> thread_pool;
Spares<Block> block_pool;

uint64_t volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

[[gnu::always_inline]] inline uint3 position(uint64_t number, dim3 size) {
  if (number < size.x) return {unsigned(number), 0, 0};
  return {unsigned(number % size.x), unsigned(number / size.x % size.y),
          unsigned(number / size.x / size.y)};
}

uint64_t room_for(const Launch& launch) {
  return kRoomPerSm / blocks_per_sm(volume(launch.shape.block), launch.shape.shared_bytes);
}

void choose_block_order(Launch& launch, int rank) {
  const Policy::Blocks order = policy().blocks;
  if (order == Policy::Blocks::shuffled) {
    launch.first_block = chance()() % launch.blocks;
    launch.block_stride = chance()() % launch.blocks + 1;
    while (std::gcd(launch.block_stride, launch.blocks) != 1) ++launch.block_stride;
  } else if (order == Policy::Blocks::descending ||
             (order == Policy::Blocks::opposed && rank % 2)) {
    launch.first_block = launch.block_stride = launch.blocks - 1;
  }
}

void add_runner(Block& block) {
  Thread* thread = thread_pool.take();
  thread->rank = block.launch->op->rank;
  thread->block = &block;
  block.has_runner = true;
  make_ready(thread, true);
}

Block& new_block(Launch& launch) {
  Block& block = *block_pool.take();
  block.launch = &launch;
  block.number = (launch.first_block + launch.started++ * launch.block_stride) % launch.blocks;
  block.index = position(block.number, launch.shape.grid);
  block.threads = block.running = volume(launch.shape.block);
  block.started = block.synced = block.epoch = 0;
  block.latest_time = 1;
  for (uint32_t first = 0; first < block.threads; first += 32) {
    Warp& warp = block.warps[first / 32];
    warp.present = warp.running = ~0u >> (32 - std::min(32u, block.threads - first));
    warp.waiting = warp.converging = warp.synced = 0;
  }
  block.shared = nullptr;
  block.task = launch.task;
  block.communicates = false;
  block.work = {};
  return block;
}

void end_block(Block& block) {
  Launch& launch = *block.launch;
  if (block.communicates) {
    launch.last_tasks.push_back(trace::latest());
  } else {
    launch.quiet_work += block.work;
    ++launch.quiet_blocks;
  }
  if (block.shared != nullptr) return_shared_memory(block.shared);
  block.named_barriers.clear();
  devices[launch.op->rank].room += room_for(launch);
  block_pool.give_back(&block);
  if (++launch.finished == launch.blocks) launch.changed.wake_all();
}

void trace_end(Launch& launch) {
  if (launch.quiet_blocks > 0) {
    const uint64_t threads = launch.quiet_blocks * volume(launch.shape.block);
    trace::then({"work", "grid", {}, launch.quiet_work.amounts(launch.quiet_blocks, threads)});
  }
  if (!launch.last_tasks.empty()) trace::then({"join", "", launch.last_tasks});
}

}  // namespace

int blocks_per_sm(int threads, size_t shared_bytes) {
  constexpr size_t kReservedBytes = 1024;
  const int by_threads = kThreadsPerSm / ((std::max(threads, 1) + 31) / 32 * 32);
  return std::min(
      {kBlocksPerSm, by_threads, int(kSharedBytesPerSm / (shared_bytes + kReservedBytes))});
}

void run_kernel(Launch& launch) {
  Actor& stream = *current;
  launch.op = stream.stamp.op;
  launch.blocks = volume(launch.shape.grid);
  launch.at_start = stream.known;
  launch.at_end = with(stream.known, {Fact::done(*launch.op)});
  const double threads = launch.blocks * volume(launch.shape.block);
  launch.task = trace::then({"kernel", "", {}, {{"blocks", launch.blocks}, {"threads", threads}}});
  choose_block_order(launch, stream.rank);
  devices[stream.rank].starting.push_back(&launch);
  launch.changed.until([&] { return launch.finished == launch.blocks; }, [] { return ""; });
  stream.acquire(launch.at_end);
  trace_end(launch);
}

bool start_block(int rank) {
  Device& device = devices[rank];
  const size_t count = device.starting.size();
  const bool newest_first = policy().blocks != Policy::Blocks::ascending;
  for (size_t i = 0; i < count; ++i) {
    Launch& launch = *device.starting[newest_first ? count - 1 - i : i];
    if (room_for(launch) > device.room) continue;
    device.room -= room_for(launch);
    add_runner(new_block(launch));
    if (launch.started == launch.blocks) std::erase(device.starting, &launch);
    return true;
  }
  return false;
}

bool is_built_in(const void* at) {
  for (const uint3* each :
       {&running_thread, &running_block, &running_block_size, &running_grid_size}) {
    if (uintptr_t(at) - uintptr_t(each) < sizeof(uint3)) return true;
  }
  return false;
}

bool has_blocks_waiting(int rank) { return !devices[rank].starting.empty(); }

Thread& device_thread() {
  if (current_thread == nullptr) stop("misuse", "the host calls a function that only a kernel may");
  return *current_thread;
}

void Thread::run() {
  const Launch& launch = *block->launch;
  block->has_runner = false;
  stamp = {launch.op, block->number};
  known = launch.at_start;
  site = launch.op->site;
  while (block->started < block->threads) {
    begin(block->started++);
    launch.kernel->run();
    end();
    if (block->has_runner) break;
  }
  note_progress();
  if (block->running == 0 && !block->has_runner) end_block(*block);
  thread_pool.give_back(this);
}

[[gnu::always_inline]] inline void Thread::begin(uint32_t number) {
  // One at a time: a copy of the whole would have to wait for the stores of its parts.
  const auto [x, y, z] = position(number, block->launch->shape.block);
  running_thread.x = index.x = x, running_thread.y = index.y = y, running_thread.z = index.z = z;
  stamp.thread = number;
  stamp.time = 1;
  epoch = 0;
  has_unfenced_stores = is_busy = false;
  clock_readings = plain_accesses = 0;
  copies.clear();
}

// The end of a kernel acts as a fence, so it also acquires what was only noticed.
[[gnu::noinline]] void Thread::hand_over_knowledge() {
  Launch& launch = *block->launch;
  if (known != launch.at_start) launch.at_end = join(launch.at_end, known);
  launch.at_end = join(launch.at_end, noticed());
  known = launch.at_start;
  pending = fenced = {};
  polling = {};
  unflushed.clear();
  has_synchronised = false;
}

[[gnu::always_inline]] inline void Thread::end() {
  if (has_synchronised) hand_over_knowledge();
  --block->running;
  warp().running &= ~(1u << lane());
  if (warp().waiting || !block->barrier.waiting.empty() || !block->named_barriers.empty()) {
    leave_groups(*this);
  }
}

void Thread::on_resume() {
  const LaunchShape& shape = block->launch->shape;
  current_thread = this;
  running_thread = index;
  running_block = block->index;
  running_block_size = {shape.block.x, shape.block.y, shape.block.z};
  running_grid_size = {shape.grid.x, shape.grid.y, shape.grid.z};
}

void Thread::on_suspend() {
  if (block->started < block->threads && !block->has_runner) add_runner(*block);
}

void Thread::set_time(uint32_t time) {
  stamp.time = time;
  epoch = 0;
  block->latest_time = std::max(block->latest_time, time);
}

Knowledge Thread::release_stores(bool to_peers_too) {
  const bool local = !to_peers_too && has_unfenced_stores;
  const auto until = [&](uint32_t time) {
    return Stamp{stamp.op, stamp.block, stamp.thread, time};
  };
  std::vector<Fact> facts = {Fact::thread(stamp, local)};
  if (block->synced > 0) facts.push_back(Fact::block(until(block->synced), local));
  if (warp().synced > block->synced) facts.push_back(Fact::warp(until(warp().synced), local));
  set_time(stamp.time + 1);
  return with(local ? join(known, fenced[Scope::system]) : known, std::move(facts));
}

}  // namespace cuco::emu
