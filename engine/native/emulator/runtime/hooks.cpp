// With -fsanitize=thread the compiler calls one of these for each access. We supply our own.
#include <cstring>

#include "atomics.h"
#include "findings.h"
#include "grid.h"
#include "options.h"
#include "process.h"

namespace cuco::emu {
namespace {

// A thread may be spinning on ordinary memory. The writer must get to run for the race to show.
constexpr uint32_t kAccessesPerTurn = 1 << 18;

[[gnu::noinline]] void check_plain(const void* at, size_t bytes, bool writes, size_t alignment) {
  if (program_access(at, bytes, {writes}) && (uintptr_t(at) & (alignment - 1)) && current_thread) {
    stop_out_of_line([=] { stop("crash", text("a ", bytes, "-byte access is misaligned")); });
  }
}

[[gnu::noinline]] void end_turn(const void* at, size_t bytes, bool writes, size_t alignment) {
  if (!options.traced) park(current, "its loop to end");
  check_plain(at, bytes, writes, alignment);
}

// Most are to a thread's own variables, and those cost no further call.
[[gnu::always_inline]] inline void plain_access(const void* at, size_t bytes, bool writes,
                                                size_t alignment) {
  if (current_thread && ++current_thread->plain_accesses % kAccessesPerTurn == 0) [[unlikely]] {
    return end_turn(at, bytes, writes, alignment);
  }
  if (!Fiber::on_shared_stack(at)) check_plain(at, bytes, writes, alignment);
}

}  // namespace
}  // namespace cuco::emu

using namespace cuco::emu;

// A 16-byte access may be of a struct that needs only 8.
#define ACCESS(verb, writes, bytes)                                        \
  void __tsan_##verb##bytes(void* at) {                                    \
    CUCO_CALLED(), plain_access(at, bytes, writes, bytes < 8 ? bytes : 8); \
  }                                                                        \
  void __tsan_unaligned_##verb##bytes(void* at) {                          \
    CUCO_CALLED(), plain_access(at, bytes, writes, 1);                     \
  }                                                                        \
  void __tsan_volatile_##verb##bytes(void* at) {                           \
    CUCO_CALLED(), before_volatile(at, bytes, writes);                     \
  }

#define ACCESSES(bytes) ACCESS(read, false, bytes) ACCESS(write, true, bytes)

#define UPDATE(bits, name, result)                                                       \
  uint##bits##_t __tsan_atomic##bits##_##name(volatile void* at, uint##bits##_t operand, \
                                              int order) {                               \
    CUCO_CALLED();                                                                       \
    const Change change = [](uint64_t a, uint64_t b) -> uint64_t { return result; };     \
    return update(at, bits / 8, change, operand, order, Scope::system);                  \
  }

#define SWAP_IF(bits, name)                                                                     \
  int __tsan_atomic##bits##_##name(volatile void* at, uint##bits##_t* expected,                 \
                                   uint##bits##_t desired, int order, int) {                    \
    CUCO_CALLED();                                                                              \
    const uint##bits##_t old = swap_if(at, bits / 8, *expected, desired, order, Scope::system); \
    return std::exchange(*expected, old) == old;                                                \
  }

#define ATOMICS(bits)                                                                    \
  uint##bits##_t __tsan_atomic##bits##_load(const volatile void* at, int order) {        \
    return CUCO_CALLED(), load(at, bits / 8, order, Scope::system);                      \
  }                                                                                      \
  void __tsan_atomic##bits##_store(volatile void* at, uint##bits##_t value, int order) { \
    CUCO_CALLED(), store(at, bits / 8, value, order, Scope::system);                     \
  }                                                                                      \
  UPDATE(bits, exchange, b)                                                              \
  UPDATE(bits, fetch_add, a + b)                                                         \
  UPDATE(bits, fetch_sub, a - b)                                                         \
  UPDATE(bits, fetch_and, (a & b))                                                       \
  UPDATE(bits, fetch_or, a | b)                                                          \
  UPDATE(bits, fetch_xor, a ^ b)                                                         \
  SWAP_IF(bits, compare_exchange_strong)                                                 \
  SWAP_IF(bits, compare_exchange_weak)

extern "C" {

// clang-format off
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64)

void __tsan_init() {}
// clang-format on
void __tsan_vptr_update(void*, void*) {}
void __tsan_atomic_signal_fence(int) {}
void __tsan_atomic_thread_fence(int order) { fence(order, Scope::system); }
void __tsan_read_range(void* at, size_t bytes) { CUCO_CALLED(), plain_access(at, bytes, false, 1); }
void __tsan_write_range(void* at, size_t bytes) { CUCO_CALLED(), plain_access(at, bytes, true, 1); }

void* __wrap_memmove(void* to, const void* from, size_t bytes) {
  CUCO_CALLED();
  if (bytes > 0) plain_access(from, bytes, false, 1), plain_access(to, bytes, true, 1);
  return memmove(to, from, bytes);
}

void* __wrap_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));

void* __wrap_memset(void* to, int value, size_t bytes) {
  CUCO_CALLED();
  if (bytes > 0) plain_access(to, bytes, true, 1);
  return memset(to, value, bytes);
}

// __shared__ is thread_local, and this is how a library finds such a variable. A GPU thread is
// given its block's copy. Dynamic shared memory is a symbol at the very end.
struct ThreadLocal {
  size_t library, offset;
};

void* __tls_get_addr(ThreadLocal*);

void* __wrap___tls_get_addr(ThreadLocal* variable) {
  if (current_thread == nullptr) return __tls_get_addr(variable);
  Block& block = *current->block;
  if (block.shared == nullptr) {
    block.shared = borrow_shared_memory(static_shared_bytes() + block.launch->shape.shared_bytes);
  }
  return block.shared->data + variable->offset;
}

}  // extern "C"
