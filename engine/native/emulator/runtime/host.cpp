#include "host.h"

#include <iostream>

#include "findings.h"
#include "grid.h"
#include "library.h"
#include "options.h"
#include "stream.h"
#include "trace.h"

namespace cuco::emu {
namespace {

constexpr size_t kHostStackBytes = 64 << 20;

WaitList library_waits;

}  // namespace

Host::Host(int rank, std::function<void()> program)
    : Actor(rank, kHostStackBytes), program_(std::move(program)) {
  stamp = {timeline_.next(Op::Kind::host, rank, "host", nullptr), 0, 0, 1};
  make_ready(this);
}

Knowledge Host::release() {
  known = with(known, {Fact::done(*stamp.op)});
  stamp.op = timeline_.next(Op::Kind::host, rank, "host", nullptr);
  epoch = 0;
  return known;
}

void Host::run() {
  try {
    program_();
  } catch (const std::bad_alloc&) {
    stop("memory", "it asks for more host memory than there is");
  } catch (const std::exception& error) {
    stop("crash", text("an exception is not caught: ", error.what()));
  } catch (...) {
    stop("crash", "an exception is not caught");
  }
  exit_rank(0);
}

Host& host() {
  if (current->stamp.op->kind != Op::Kind::host) {
    unsupported(text("a call of ", current->call, " from a kernel or a stream's callback"));
  }
  return static_cast<Host&>(*current);
}

cudaError_t fail(cudaError_t error) { return host().last_error = error; }

void check_launches() {
  if (host().refused_launch == nullptr) return;
  current->site = host().refused_launch;
  stop("misuse", text("a kernel is not launched, and nothing checks for the error: ",
                      cudaGetErrorString(host().last_error)));
}

void exit_rank(int status) {
  std::cout.flush();
  if (status != 0) stop("exit", text("it exits with status ", status));
  check_launches();
  wait_for_device();
  if (options.steps == 0) trace::then({"end"});
  host().has_ended = true;
  while (true) block(nullptr);
}

void enter(const char* call, const void* from) {
  current->call = call;
  current->site = from;
  // Whatever this call changes may be what another rank waits for.
  if (!library_waits.empty()) library_waits.wake_all();
}

int own_rank() { return current->rank; }
int rank_count() { return options.ranks; }
int ranks_per_node() { return options.ranks_per_node; }

void touch(const void* at, size_t bytes, bool writes) {
  touch_for(*current, current->site, at, bytes, writes);
}

Knowledge release() { return current->release(); }
void acquire(const Knowledge& knowledge) { current->acquire(knowledge); }

void wait_until(const std::function<bool()>& ready, const std::string& what) {
  library_waits.wake_all();
  library_waits.until(ready, [&] { return what; });
}

void let_others_run() { park(current, "a query to succeed"); }

void misuse(const std::string& message) {
  stop("misuse", current->call ? text(current->call, ": ", message) : message);
}

void unsupported(const std::string& construct) {
  stop({"unsupported", construct + " is not emulated", {current->site}, {}});
}

uint64_t cycles() {
  // Large steps, so that a loop that waits for time to pass soon ends.
  constexpr uint64_t kStep = 10'000;
  static uint64_t now = 0;
  // Threads run side by side on a GPU, so one's readings must not use up another's time-out.
  return current_thread ? now + kStep * ++current_thread->clock_readings : now += kStep;
}

void count_flops(uint64_t flops) { device_thread().block->work.flops += flops; }

void trap(const char* message) {
  CUCO_CALLED();
  stop("crash", message);
}

void not_emulated(const char* construct) {
  CUCO_CALLED();
  unsupported(construct);
}

}  // namespace cuco::emu
