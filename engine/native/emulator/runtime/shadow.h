// Remembers recent accesses to each byte, and reports two that conflict with no order between them.
#pragma once

#include "memory.h"

namespace cuco::emu {

struct Record {
  uint64_t bytes : 8;  // a set; empty in an unused record
  uint64_t epoch : 25;
  uint64_t site : 15;
  uint64_t thread : 10;
  uint64_t writes : 1;
  uint64_t atomic : 2;
  uint64_t remote_store : 1;
  uint64_t observes : 1;  // it has read what the latest atomic write to these bytes left
  uint64_t spills : 1;    // then `epoch` numbers a longer list, which holds the granule's records
};

constexpr size_t kGranuleBytes = 8;

struct Granule {
  Record records[4];
};

// Until part of it is touched alone, one granule stands for all of a page's. So a large buffer that
// is only filled, copied or sent costs little.
constexpr size_t kShadowPageBytes = 4096;

struct ShadowPage {
  Granule whole;
  bool is_split;
};

void remember(Toucher& who, const void* site, Allocation& allocation, size_t offset, size_t bytes,
              const Access& access);
// Reports earlier accesses that the running host, which is giving the bytes up, does not follow.
void expect_unused(const Allocation& allocation, size_t offset, size_t bytes);
void forget(Allocation& allocation);

// One side of a race.
struct Party {
  Stamp stamp;
  const void* site;
  Access access;
  bool remote_store;
};

// In explain.cpp.
void report_race(const Party& earlier, const Party& later, const Toucher& who,
                 const Allocation& allocation, size_t offset);
void report_late_use(const Party& user, const Allocation& allocation);
// "rank 1's thread 3 of block 0 at line 12", or "rank 0's put to rank 1 at line 9".
std::string describe(const Stamp& stamp, const void* site);

}  // namespace cuco::emu
