// The memory that GPUs can reach, and the checks on every access to it.
#pragma once

#include <set>
#include <string>

#include "actor.h"

namespace cuco::emu {

struct Granule;
struct ShadowPage;

struct Allocation {
  // `globals` are a program's own variables. A `forbidden` one stands for a bad pointer.
  enum class Kind { device, symmetric, pinned, managed, shared, globals, forbidden };

  Kind kind;
  int rank;
  char* data;
  size_t bytes;
  Granule* shadow;
  const void* site = nullptr;
  std::string name = {};
  ShadowPage* pages = nullptr;  // only if it is large
  bool is_freed = false;
  bool is_input = false;
  bool has_atomics = false;
  std::set<size_t> signals = {};                        // offsets that only GIN may touch
  std::vector<std::pair<size_t, size_t>> windows = {};  // where each starts and ends

  bool host_may_touch() const {
    return kind == Kind::pinned || kind == Kind::managed || kind == Kind::globals;
  }
  std::string describe() const;
};

Allocation& allocate(Allocation::Kind kind, size_t bytes);
void free_allocation(Allocation& allocation);
void add_globals(int rank, char* data, size_t bytes);
Allocation* allocation_at(const volatile void* at);
// Not null, as NCCL's is not. The finding comes if it is used.
void* forbidden_pointer(const char* why);

Allocation* borrow_shared_memory(size_t bytes);
void return_shared_memory(Allocation* allocation);

struct Access {
  bool writes;
  Scope atomic = Scope::thread;  // `thread` for a plain access
  bool updates = false;          // an atomic that reads as it writes
};

// A load or store in the program's own code. False if it is to memory that is not watched.
bool program_access(const volatile void* at, size_t bytes, const Access& access);
// A copy, a library or a transfer uses these bytes.
void touch_for(Toucher& who, const void* site, const void* at, size_t bytes, bool writes);

}  // namespace cuco::emu
