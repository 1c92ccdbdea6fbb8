// A kernel while it runs: its blocks, warps and threads.
#pragma once

#include <map>

#include "cuco_launch.h"
#include "memory.h"
#include "scheduler.h"
#include "trace.h"

namespace cuco::emu {

// The emulated GPU is an H100.
constexpr int kSms = 132;
constexpr int kThreadsPerSm = 2048;
constexpr int kBlocksPerSm = 32;
constexpr size_t kSharedBytesPerSm = 228 << 10;

int blocks_per_sm(int threads, size_t shared_bytes);

struct Launch {
  LaunchShape shape;
  std::unique_ptr<Kernel> kernel;

  const Op* op = nullptr;
  Knowledge at_start, at_end;
  uint64_t blocks = 0, started = 0, finished = 0;
  uint64_t first_block = 0, block_stride = 1;
  WaitList changed;

  // Its grid-wide barrier.
  uint64_t rounds = 0;
  Knowledge arriving, agreed;
  std::vector<int> arriving_tasks;
  int agreed_task = -1;

  int task = -1;
  trace::Work quiet_work;  // of the blocks that never communicate
  uint64_t quiet_blocks = 0;
  std::vector<int> last_tasks;
};

struct Barrier {
  std::vector<Thread*> waiting;
  int first_warp = 0, warps = 0;
  int line = 0;
  const char* call = nullptr;
  Stamp last_use;
};

struct Warp {
  uint32_t present, running, waiting, converging;  // sets of lanes
  uint32_t synced;                                 // all that it did up to this time is ordered
  Thread* lanes[32];
};

struct Block {
  Launch* launch;
  uint32_t number;
  uint3 index;
  uint32_t threads, started, running;
  uint32_t synced, latest_time;
  bool has_runner;  // some thread is about to start those that have not begun
  Warp warps[32];
  Barrier barrier;
  std::map<int, Barrier> named_barriers;
  Allocation* shared;
  std::map<int, ulong2> mailboxes;

  uint32_t epoch, epoch_time;  // the shadow's latest, which most of its threads share

  int task;
  bool communicates;
  trace::Work work;
};

// What a thread brings to a meeting of lanes, and what it takes away.
struct Meeting {
  enum class Kind { sync, shuffle, ballot, gather, instruction } kind;
  uint32_t mask;
  const char* call;
  uint64_t value;
  int from_lane;
  uint64_t result;
  std::shared_ptr<std::vector<char>> bytes;
  alignas(16) char operands[48];  // of an instruction
};

// A transfer that only its issuer can flush.
struct Unflushed {
  const void* context;
  int peer;
  bool is_get;
  std::vector<Fact> facts;
  int task;
};

// An asynchronous copy into shared memory that its thread has not waited for.
struct PendingCopy {
  void* to;
  const void* from;
  uint32_t bytes, zeros;
  uint64_t batch;
  const void* site;
};

// Runs one GPU thread after another, until one has to wait. Most never do.
class Thread final : public Actor {
 public:
  Thread() : Actor(0, 0) {}

  Knowledge release() override { return release_stores(true); }
  Knowledge release_stores(bool to_peers_too);
  void set_time(uint32_t time);
  void on_resume() override;
  void on_suspend() override;

  Warp& warp() const { return block->warps[stamp.thread / 32]; }
  int lane() const { return stamp.thread % 32; }

  uint3 index;
  Meeting meeting;
  bool is_leader = false;            // of the barrier that it last passed
  bool has_unfenced_stores = false;  // to another rank's memory
  bool is_busy = false;
  uint32_t plain_accesses = 0;
  uint64_t clock_readings = 0;
  std::vector<Unflushed> unflushed;
  std::vector<PendingCopy> copies;
  uint64_t committed_batches = 0;

 private:
  void run() override;
  inline void begin(uint32_t number);
  inline void end();
  void hand_over_knowledge();
};

// Called by a stream. Returns when the last block has ended.
void run_kernel(Launch& launch);
// If there is one to start, and room for it.
bool start_block(int rank);
// threadIdx or one of its kin, which a program may reach through a reference.
bool is_built_in(const void* at);
bool has_blocks_waiting(int rank);
// The running thread, or a finding if a host has called device code.
Thread& device_thread();

// In groups.cpp: a thread that ends may be the one that a barrier was waiting for.
void leave_groups(Thread& thread);
// One instruction of a whole warp. The last lane to come executes it on every lane's operands,
// which are in its Meeting.
void in_unison(const char* name, void (*execute)(void* const* lanes));

}  // namespace cuco::emu
