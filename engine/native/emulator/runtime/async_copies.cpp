// An asynchronous copy may happen at any time between its start and the wait for it. So both ends
// of that span count as its accesses, and in between its target holds NaNs.
#include <cstring>

#include "findings.h"
#include "grid.h"

namespace cuco::emu {
namespace {

void touch(const PendingCopy& copy) {
  if (copy.zeros < copy.bytes) program_access(copy.from, copy.bytes - copy.zeros, {false});
  program_access(copy.to, copy.bytes, {true});
}

bool is_shared(const void* at) {
  const Allocation* allocation = allocation_at(at);
  return allocation && allocation->kind == Allocation::Kind::shared;
}

void finish(Thread& thread, const PendingCopy& copy) {
  const trace::Work counted = thread.block->work;  // at the start
  thread.site = copy.site;
  touch(copy);
  thread.block->work = counted;
  memset(copy.to, 0, copy.bytes);
  memcpy(copy.to, copy.from, copy.bytes - copy.zeros);
}

}  // namespace

void start_copy(void* to, const void* from, size_t bytes, size_t zeros) {
  CUCO_CALLED();
  Thread& thread = device_thread();
  if ((bytes != 4 && bytes != 8 && bytes != 16) || zeros > bytes) {
    stop("misuse", "an asynchronous copy is of 4, 8 or 16 bytes, with no more zeros than that");
  }
  if (!is_shared(to) || is_shared(from)) {
    stop("misuse", "an asynchronous copy goes from global memory to shared memory");
  }
  if ((uintptr_t(to) | uintptr_t(from)) % bytes != 0) {
    stop("crash", text("a ", bytes, "-byte asynchronous copy is misaligned"));
  }
  thread.copies.push_back(
      {to, from, uint32_t(bytes), uint32_t(zeros), thread.committed_batches, thread.site});
  touch(thread.copies.back());
  memset(to, 0xff, bytes);
}

void commit_copies() {
  CUCO_CALLED();
  ++device_thread().committed_batches;
}

void finish_copies(size_t batches_left) {
  CUCO_CALLED();
  Thread& thread = device_thread();
  auto copy = thread.copies.begin();
  while (copy != thread.copies.end() && copy->batch + batches_left < thread.committed_batches) {
    finish(thread, *copy++);
  }
  thread.copies.erase(thread.copies.begin(), copy);
}

}  // namespace cuco::emu
