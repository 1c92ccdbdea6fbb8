#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>

#include "findings.h"
#include "grid.h"
#include "options.h"
#include "process.h"
#include "shadow.h"

namespace cuco::emu {
namespace {

// Addresses are never reused, so a use after free is seen. Only touched pages take memory.
constexpr size_t kArenaBytes = size_t{128} << 30;
constexpr size_t kPageBytes = 1 << 16;
// New memory is not zero. Flags live in small buffers, so filling this much is enough to show it.
constexpr size_t kPoisonedBytes = 1 << 18;
constexpr int kPoison = 0xcd;

template <typename T>
T* reserve(size_t count, int protection) {
  void* data = mmap(nullptr, count * sizeof(T), protection,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    stop_at_once("unsupported", "the emulator cannot reserve address space; see ulimit -v",
                 nullptr);
  }
  return static_cast<T*>(data);
}

char* arena;
size_t arena_used = 0;
Allocation** owners;  // by page
std::deque<Allocation> allocations;
std::vector<Allocation*> globals;
std::map<size_t, std::vector<Allocation*>> spare_shared;

Granule* new_shadow(size_t bytes) {
  return reserve<Granule>(bytes / kGranuleBytes + 1, PROT_READ | PROT_WRITE);
}

// Shared memory is small and plentiful, so it must not take a mapping each.
Granule* shadow_for(Allocation::Kind kind, size_t bytes) {
  if (options.traced) return nullptr;
  return bytes < kPageBytes || kind == Allocation::Kind::shared
             ? new Granule[bytes / kGranuleBytes + 1]()
             : new_shadow(bytes);
}

[[noreturn]] void out_of_range(const Toucher& who, const void* site, const std::string& what) {
  stop({"out-of-range", text(describe(who.stamp, site), " ", what), {site}, {who.rank}});
}

[[noreturn, gnu::noinline]] void out_of_bounds(const Toucher& who, const void* site,
                                               const Allocation& allocation, ptrdiff_t offset,
                                               size_t bytes, bool writes) {
  const char* verb = writes ? "writes " : "reads ";
  if (allocation.kind == Allocation::Kind::forbidden) {
    out_of_range(who, site, text(verb, "through ", allocation.name));
  }
  out_of_range(who, site,
               text(verb, bytes, " bytes at offset ", offset, " of ", allocation.describe(),
                    allocation.is_freed ? ", which has been freed" : ""));
}

[[gnu::noinline]] void check_rights(const Toucher& who, const void* site,
                                    const Allocation& allocation, size_t offset, size_t bytes,
                                    bool writes) {
  const auto refuse = [&](const char* kind, const std::string& what) {
    stop({kind, text(describe(who.stamp, site), what), {site}, {who.rank}});
  };
  if (writes && allocation.is_input)
    refuse("input-changed", " overwrites " + allocation.describe());
  if (who.stamp.op->kind == Op::Kind::host && !allocation.host_may_touch()) {
    refuse("crash",
           text(" touches ", allocation.describe(), ", which is on the GPU. Use cudaMemcpy"));
  }
  if (allocation.signals.empty()) return;
  const auto signal = allocation.signals.lower_bound(offset - std::min<size_t>(offset, 7));
  if (signal != allocation.signals.end() && *signal < offset + bytes) {
    refuse("misuse", " touches a word that is a GIN signal. Use readSignal and resetSignal");
  }
}

[[gnu::noinline]] void check_in_window(const Thread& thread, const Allocation& allocation,
                                       size_t offset, size_t bytes) {
  const auto holds = [&](size_t byte) {
    return std::ranges::any_of(allocation.windows, [&](const auto& window) {
      return window.first <= byte && byte < window.second;
    });
  };
  if (allocation.windows.empty() || (holds(offset) && holds(offset + bytes - 1))) return;
  out_of_range(thread, thread.site,
               text("touches ", bytes, " bytes at offset ", offset, " of ", allocation.describe(),
                    ", outside its windows"));
}

// A block's second touch of a word is served by its cache.
void count(Thread& thread, const Allocation& allocation, uintptr_t at, size_t bytes, bool writes) {
  static uint64_t recent[1024];
  trace::Work& work = thread.block->work;
  if (allocation.kind == Allocation::Kind::shared) {
    work.shared_bytes += bytes;
    return;
  }
  work.busy_threads += !std::exchange(thread.is_busy, true);
  const uint64_t tag = at ^ uint64_t(thread.stamp.block * 31 + thread.stamp.op->number) << 44;
  const bool again = !writes && std::exchange(recent[at * 0x9e3779b97f4a7c15 >> 54], tag) == tag;
  (again                            ? work.cached_bytes
   : allocation.rank != thread.rank ? work.peer_bytes
                                    : work.bytes) += bytes;
}

[[gnu::always_inline]] inline void check(Toucher& who, const void* site, Allocation& allocation,
                                         const volatile void* at, size_t bytes,
                                         const Access& access) {
  const ptrdiff_t offset = static_cast<const volatile char*>(at) - allocation.data;
  const bool inside = size_t(offset) <= allocation.bytes && bytes <= allocation.bytes - offset;
  if (!inside || allocation.is_freed)
    out_of_bounds(who, site, allocation, offset, bytes, access.writes);
  const bool by_host = who.stamp.op->kind == Op::Kind::host;
  if (by_host || (access.writes && allocation.is_input) || !allocation.signals.empty()) {
    check_rights(who, site, allocation, offset, bytes, access.writes);
  }
  if (!options.traced) remember(who, site, allocation, offset, bytes, access);
}

Allocation* in_arena(const volatile void* at) {
  const size_t offset = uintptr_t(at) - uintptr_t(arena);
  return offset < arena_used ? owners[offset / kPageBytes] : nullptr;
}

// What a GPU thread touches outside the arena. Null if that is not watched.
[[gnu::noinline]] Allocation* outside_arena(const Thread& thread, const volatile void* at) {
  const void* address = const_cast<const void*>(at);
  if (Fiber::on_shared_stack(address) || thread.block->launch->kernel->holds(address))
    return nullptr;
  if (Allocation* allocation = allocation_at(at)) return allocation;
  if (is_built_in(address) || is_constant(address)) return nullptr;
  out_of_range(thread, thread.site,
               uintptr_t(at) < kPageBytes ? "follows a null pointer"
                                          : "touches ordinary host memory, or a wild address");
}

// The same in every run, wherever the system has put things.
uintptr_t stable_address(const Allocation& allocation, const volatile void* at) {
  return uintptr_t(at) - uintptr_t(in_arena(at) ? arena : allocation.data);
}

}  // namespace

std::string Allocation::describe() const {
  if (kind == Kind::shared) return text("the block's ", bytes, " bytes of shared memory");
  if (kind == Kind::globals) return text("rank ", rank, "'s __device__ variables");
  const std::string what = name.empty() ? text(bytes, "-byte buffer from ", line_of(site)) : name;
  return text("rank ", rank, "'s ", what);
}

// A page on either side belongs to it too, so that an overrun is blamed on the right buffer.
Allocation& allocate(Allocation::Kind kind, size_t bytes) {
  if (arena == nullptr) {
    arena = reserve<char>(kArenaBytes, PROT_NONE);
    owners = reserve<Allocation*>(kArenaBytes / kPageBytes, PROT_READ | PROT_WRITE);
  }
  const size_t pages = bytes / kPageBytes + 3;
  if (pages > (kArenaBytes - arena_used) / kPageBytes ||
      mprotect(arena + arena_used, pages * kPageBytes, PROT_READ | PROT_WRITE) != 0) {
    stop("memory", text("it asks for ", bytes, " more bytes, after ", arena_used >> 20,
                        " MB in all: a runaway allocation, or sizes too large to emulate"));
  }
  char* data = arena + arena_used + kPageBytes;
  Allocation& allocation = allocations.emplace_back(
      Allocation{kind, current->rank, data, bytes, shadow_for(kind, bytes), current->site});
  if (allocation.shadow && bytes >= kPageBytes && kind != Allocation::Kind::shared) {
    allocation.pages =
        static_cast<ShadowPage*>(calloc(bytes / kShadowPageBytes + 1, sizeof(ShadowPage)));
  }
  std::fill_n(owners + arena_used / kPageBytes, pages, &allocation);
  arena_used += pages * kPageBytes;
  memset(data, kPoison, std::min(bytes, kPoisonedBytes));
  return allocation;
}

void free_allocation(Allocation& allocation) {
  allocation.is_freed = true;
  madvise(allocation.data, allocation.bytes, MADV_DONTNEED);
  if (allocation.shadow != nullptr && allocation.bytes >= kPageBytes) {
    munmap(allocation.shadow, (allocation.bytes / kGranuleBytes + 1) * sizeof(Granule));
  }
  free(std::exchange(allocation.pages, nullptr));
}

void add_globals(int rank, char* data, size_t bytes) {
  globals.push_back(&allocations.emplace_back(
      Allocation{Allocation::Kind::globals, rank, data, bytes, new_shadow(bytes)}));
}

Allocation* allocation_at(const volatile void* at) {
  if (Allocation* allocation = in_arena(at)) return allocation;
  for (Allocation* each : globals) {
    if (uintptr_t(at) - uintptr_t(each->data) < each->bytes) return each;
  }
  return nullptr;
}

void* forbidden_pointer(const char* why) {
  constexpr size_t kReach = size_t{1} << 30;
  static std::map<const char*, Allocation*> made;
  if (!made.contains(why)) {
    made[why] = &allocate(Allocation::Kind::forbidden, kReach);
    made[why]->name = why;
    made[why]->is_freed = true;
  }
  return made[why]->data;
}

Allocation* borrow_shared_memory(size_t bytes) {
  std::vector<Allocation*>& spare = spare_shared[bytes];
  if (spare.empty()) return &allocate(Allocation::Kind::shared, bytes);
  Allocation* allocation = spare.back();
  spare.pop_back();
  allocation->rank = current->rank;
  memset(allocation->data, kPoison, bytes);
  return allocation;
}

void return_shared_memory(Allocation* allocation) {
  if (allocation->shadow != nullptr) forget(*allocation);
  spare_shared[allocation->bytes].push_back(allocation);
}

bool program_access(const volatile void* at, size_t bytes, const Access& access) {
  Allocation* allocation = in_arena(at);
  Thread* thread = current_thread;
  if (allocation == nullptr && thread != nullptr) allocation = outside_arena(*thread, at);
  if (allocation == nullptr) return false;
  check(*current, current->site, *allocation, at, bytes, access);
  if (thread == nullptr) return true;
  if (allocation->rank != thread->rank) {
    check_in_window(*thread, *allocation, uintptr_t(at) - uintptr_t(allocation->data), bytes);
    thread->has_unfenced_stores |= access.writes;
  }
  if (trace::recording)
    count(*thread, *allocation, stable_address(*allocation, at), bytes, access.writes);
  return true;
}

void touch_for(Toucher& who, const void* site, const void* at, size_t bytes, bool writes) {
  if (bytes == 0) return;
  const bool by_host = who.stamp.op->kind == Op::Kind::host;
  if (Allocation* allocation = by_host ? in_arena(at) : allocation_at(at)) {
    check(who, site, *allocation, at, bytes, {writes});
  } else if (!by_host) {
    out_of_range(who, site, "is given ordinary host memory, or a wild address");
  }
}

}  // namespace cuco::emu
