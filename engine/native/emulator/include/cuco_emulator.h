// What the stand-in headers ask of the emulator. Programs never include this themselves.
//
// A finding points at the address that one of these functions was called from. So whatever
// stands between a program's line and the call must be CUCO_INLINE.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CUCO_INLINE inline __attribute__((always_inline))

namespace cuco::emu {

enum class Scope : uint8_t { thread, block, device, system };

// Atomics on 1 to 8 bytes, as bit patterns. `order` is one of the compiler's __ATOMIC_ values.
// Those that change memory return what was there before.
using Change = uint64_t (*)(uint64_t old, uint64_t operand);
uint64_t atomic_load(const volatile void* at, int bytes, int order, Scope scope);
void atomic_store(volatile void* at, int bytes, uint64_t value, int order, Scope scope);
uint64_t atomic_update(volatile void* at, int bytes, Change change, uint64_t operand, int order,
                       Scope scope);
uint64_t atomic_swap_if(volatile void* at, int bytes, uint64_t expected, uint64_t desired,
                        int order, Scope scope);
void fence(int order, Scope scope);

// Barriers order memory among their members. Threads that have exited are not waited for.
// `call` names an NCCL call, which every member must make, or is null.
// sync_block returns how many threads voted yes; all of them must come from the same `line`.
int sync_block(int line, bool vote = false, const char* call = nullptr);
void sync_lanes(uint32_t mask, const char* call = nullptr);
void sync_warps(int first, int count, int id, const char* call = nullptr);
void sync_grid();

// These meet the lanes in `mask` that are still running, and order no memory.
// A lane that is not among them yields the caller's own value, a no, or zero bytes.
uint64_t shuffle(uint32_t mask, uint64_t value, int from_lane);
uint32_t ballot(uint32_t mask, bool vote);
// Fills `all` with 32 values of `bytes` each, by lane, and returns which lanes took part.
uint32_t gather(uint32_t mask, const void* value, size_t bytes, void* all);
// The lanes that reach this call together.
uint32_t active_lanes();

// Asynchronous copies into the block's shared memory, of which the last `zeros` bytes are not read.
// A thread commits its copies in batches, and finishes all but the latest few.
void start_copy(void* to, const void* from, size_t bytes, size_t zeros);
void commit_copies();
void finish_copies(size_t batches_left);

// ldmatrix and mma.sync, for a whole warp. These take and return values, so that a program's arrays
// stay unwatched, as registers are.
template <class T>
struct Registers {
  T at[4];
};
uint32_t shared_address(const void* at);
Registers<uint32_t> load_squares(uint32_t row_address, int squares, bool transposes);
Registers<float> multiply_16x8x16(Registers<uint32_t> a, uint32_t b0, uint32_t b1,
                                  Registers<float> c, bool is_bf16);

// Rises with each of a thread's calls, and is the same in every run.
uint64_t cycles();

// For the virtual clock: work done on tensor cores by the calling thread.
void count_flops(uint64_t flops);

// These end the run with a finding at the caller's line.
[[noreturn]] void trap(const char* message);
[[noreturn]] void not_emulated(const char* construct);

// Takes the place of assembly, and fails the build unless it is in code that nothing uses.
[[gnu::error("inline PTX")]] void inline_ptx();

}  // namespace cuco::emu
