#include "shadow.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <unordered_map>

#include "findings.h"
#include "grid.h"

namespace cuco::emu {
namespace {

// Hundreds of threads may read one word. Of one kernel's unordered readers a sample is kept.
constexpr int kReadersKept = 3;
constexpr size_t kMostEpochs = 1 << 25;
constexpr size_t kMostSites = 1 << 15;

struct Epoch {
  const Op* op;
  uint32_t block, time;
  uint64_t over_for;  // the last knowledge that was found to cover its whole operation
};

std::vector<Epoch> epochs(1);
std::vector<const void*> sites;
std::vector<std::vector<Record>> spilled;
std::vector<uint32_t> spare_lists;

[[noreturn]] void too_large() {
  stop("unsupported", "the program is too large to check for races");
}

uint32_t epoch_of(Toucher& who) {
  Block* block = who.block;
  if (block && block->epoch && block->epoch_time == who.stamp.time) return block->epoch;
  if (epochs.size() == kMostEpochs) too_large();
  epochs.push_back({who.stamp.op, who.stamp.block, who.stamp.time, 0});
  if (block) block->epoch = epochs.size() - 1, block->epoch_time = who.stamp.time;
  return epochs.size() - 1;
}

uint32_t number_of(const void* site) {
  static uint16_t recent[4096];
  static std::unordered_map<const void*, uint16_t> numbers;
  uint16_t& guess = recent[uintptr_t(site) % std::size(recent)];
  if (guess < sites.size() && sites[guess] == site) return guess;
  const auto [entry, is_new] = numbers.try_emplace(site, sites.size());
  if (is_new) sites.push_back(site);
  if (sites.size() > kMostSites) too_large();
  return guess = entry->second;
}

Stamp stamp_of(const Record& record) {
  const Epoch& epoch = epochs[record.epoch];
  return {epoch.op, epoch.block, uint32_t(record.thread), epoch.time};
}

Party party(const Record& record) {
  const Access access{bool(record.writes), Scope(record.atomic)};
  return {stamp_of(record), sites[record.site], access, bool(record.remote_store)};
}

bool is_ordered(const Record& old, const Toucher& who) {
  Epoch& epoch = epochs[old.epoch];
  if (who.known && epoch.op != who.stamp.op) {
    if (epoch.over_for == who.known->id) return true;
    if (knows(who.known, *epoch.op)) return (epoch.over_for = who.known->id), true;
  }
  return who.follows(stamp_of(old), old.remote_store);
}

// Two atomics do not conflict if each one's scope reaches the other.
bool conflicts(const Record& old, const Record& now, const Toucher& who) {
  if (!old.writes && !now.writes) return false;
  if (!old.atomic || !now.atomic) return true;
  const Epoch& epoch = epochs[old.epoch];
  Scope distance = Scope::system;
  if (epoch.op->rank == who.rank && epoch.op->kind == who.stamp.op->kind) distance = Scope::device;
  if (epoch.op == who.stamp.op && epoch.block == who.stamp.block) distance = Scope::block;
  return Scope(std::min<int>(old.atomic, now.atomic)) < distance;
}

std::span<Record> records_of(Granule& granule) {
  if (granule.records[0].spills) return spilled[granule.records[0].epoch];
  return granule.records;
}

// Writes to one word have one order, which needs no fence. So whoever has seen a flag or drawn the
// last ticket may go on to read or clear that word with a plain access.
uint8_t observed_bytes(std::span<Record> records, const Toucher& who) {
  uint8_t bytes = 0;
  for (const Record& each : records) {
    if (each.observes && each.bytes && is_ordered(each, who)) bytes |= each.bytes;
  }
  return bytes;
}

bool is_observed(const Record& old, uint8_t observed) {
  return old.atomic && old.writes && (old.bytes & ~observed) == 0;
}

// Whatever would race with the old access would race with the new one too.
bool supersedes(const Record& now, const Record& old) {
  return now.writes >= old.writes && now.atomic <= old.atomic;
}

// These treat a record as one word. A load of it would have to wait for a store to just one byte.
uint64_t all_but_bytes(Record record) { return std::bit_cast<uint64_t>(record) >> 8; }

Record with_bytes(Record record, uint64_t bytes) {
  return std::bit_cast<Record>(all_but_bytes(record) << 8 | bytes);
}

void take_over(Record& old, Record now) {
  old = std::bit_cast<Record>(std::bit_cast<uint64_t>(old) & ~uint64_t{now.bytes});
}

// Losing a record can hide a race, but never invent one. One from the same block is missed least.
Record* one_reader_too_many(std::span<Record> records, const Record& now) {
  static uint32_t turn = 0;
  Record* alike[kReadersKept];
  int count = 0;
  for (Record& old : records) {
    const bool same_role =
        old.bytes & now.bytes && old.writes == now.writes && old.atomic == now.atomic;
    if (!same_role || epochs[old.epoch].op != epochs[now.epoch].op) continue;
    alike[count++] = &old;
    if (count < kReadersKept) continue;
    const bool same_block = epochs[old.epoch].block == epochs[now.epoch].block;
    return same_block ? &old : alike[1 + turn++ % (kReadersKept - 1)];
  }
  return nullptr;
}

// Returns a record that names a new list.
Record spill(std::vector<Record> records) {
  if (spare_lists.empty()) spare_lists.push_back(spilled.size()), spilled.emplace_back();
  const uint32_t list = spare_lists.back();
  if (list >= kMostEpochs) too_large();
  spare_lists.pop_back();
  spilled[list] = std::move(records);
  return {.epoch = list, .spills = true};
}

void append(Granule& granule, Record record) {
  Record& first = granule.records[0];
  if (!first.spills) first = spill({std::begin(granule.records), std::end(granule.records)});
  spilled[first.epoch].push_back(record);
}

void split(Allocation& allocation, size_t number) {
  ShadowPage& page = allocation.pages[number];
  page.is_split = true;
  if (std::ranges::none_of(records_of(page.whole), [](Record each) { return each.bytes; })) return;
  const size_t start = number * kShadowPageBytes;
  for (size_t offset = start; offset < start + kShadowPageBytes; offset += kGranuleBytes) {
    Record& first = (allocation.shadow[offset / kGranuleBytes] = page.whole).records[0];
    if (first.spills) first = spill(spilled[first.epoch]);
  }
}

ShadowPage* whole_page_at(const Allocation& allocation, size_t offset) {
  ShadowPage* page = allocation.pages ? allocation.pages + offset / kShadowPageBytes : nullptr;
  return page && !page->is_split ? page : nullptr;
}

// Reports a race, or drops what the new access makes needless. True if the old one is its like,
// such as another reader, that it does not follow.
bool compare(Record& old, const Record& now, uint8_t observed, const Toucher& who,
             const Allocation& allocation, size_t offset) {
  if (!old.writes && !now.writes) {
    if (now.atomic > old.atomic) return false;
    // Threads of one block at one time have not met since, and most readers are such.
    if (old.epoch == now.epoch ? old.thread != now.thread : !is_ordered(old, who)) return true;
    return take_over(old, now), false;
  }
  if (now.writes && old.observes) old.observes = false;
  const bool replaces = supersedes(now, old), may_race = conflicts(old, now, who);
  if (!replaces && !may_race) return false;
  if (is_ordered(old, who) || is_observed(old, observed | ~now.bytes)) {
    if (replaces) take_over(old, now);
    return false;
  }
  if (!may_race) return true;
  report_race(party(old), party(now), who, allocation, offset);
  return take_over(old, now), false;
}

// True if any granule with the same records would come out the same.
bool update(Granule& granule, Record now, const Toucher& who, const Allocation& allocation,
            size_t offset) {
  const std::span<Record> records = records_of(granule);
  uint8_t observed = 0;
  if (allocation.has_atomics && !now.atomic) {
    observed = observed_bytes(records, who);
    now.observes = !now.writes && (now.bytes & ~observed) == 0;
  }
  const uint64_t own = all_but_bytes(now);
  Record *twin = nullptr, *unused = nullptr;
  int unordered = 0;
  for (Record& old : records) {
    if (old.bytes & now.bytes) unordered += compare(old, now, observed, who, allocation, offset);
    if (old.bytes == 0) {
      if (unused == nullptr) unused = &old;
    } else if (all_but_bytes(old) == own) {
      twin = &old;
    }
  }
  if (Record* extra = unordered >= kReadersKept ? one_reader_too_many(records, now) : nullptr) {
    if ((extra->bytes &= ~now.bytes) == 0) unused = extra;
  }
  if (twin != nullptr) {
    twin->bytes |= now.bytes;
  } else if (unused != nullptr) {
    *unused = now;
  } else {
    append(granule, now);
  }
  return unordered < kReadersKept && !granule.records[0].spills;
}

// Copies and GEMMs touch long runs of granules with one history. Returns how many of the `count`
// after `first` were as it was before its update, and so are now as it is.
size_t repeat(Granule* first, const Granule& before, size_t count) {
  size_t done = 0;
  while (done < count && memcmp(first + 1 + done, &before, sizeof before) == 0) {
    first[++done] = *first;
  }
  return done;
}

}  // namespace

void remember(Toucher& who, const void* site, Allocation& allocation, size_t offset, size_t bytes,
              const Access& access) {
  if (who.epoch == 0) who.epoch = epoch_of(who);
  if (access.atomic != Scope::thread) allocation.has_atomics = true;
  const Record record{
      .epoch = who.epoch,
      .site = number_of(site),
      .thread = who.stamp.thread,
      .writes = access.writes,
      .atomic = uint64_t(access.atomic),
      .remote_store = access.writes && allocation.rank != who.rank,
      .observes = access.atomic != Scope::thread && (access.updates || !access.writes)};
  for (const size_t end = offset + bytes; offset < end;) {
    const size_t first = offset % kGranuleBytes;
    size_t count = std::min(kGranuleBytes - first, end - offset);
    const Record now = with_bytes(record, ((1u << count) - 1) << first);
    Granule* granule = allocation.shadow + offset / kGranuleBytes;
    if (ShadowPage* page = whole_page_at(allocation, offset)) [[unlikely]] {
      if (offset % kShadowPageBytes == 0 && end - offset >= kShadowPageBytes) {
        granule = &page->whole, count = kShadowPageBytes;
      } else {
        split(allocation, offset / kShadowPageBytes);
      }
    }
    const size_t left = std::min(end - offset, kShadowPageBytes - offset % kShadowPageBytes);
    const bool begins_run = count == kGranuleBytes && left >= 2 * kGranuleBytes;
    Granule before;
    if (begins_run) before = *granule;
    if (update(*granule, now, who, allocation, offset) && begins_run) {
      count += kGranuleBytes * repeat(granule, before, left / kGranuleBytes - 1);
    }
    offset += count;
  }
}

void expect_unused(const Allocation& allocation, size_t offset, size_t bytes) {
  if (allocation.shadow == nullptr) return;
  for (const size_t end = std::min(offset + bytes, allocation.bytes); offset < end;) {
    ShadowPage* page = whole_page_at(allocation, offset);
    const auto records = records_of(page ? page->whole : allocation.shadow[offset / kGranuleBytes]);
    for (const Record& old : records) {
      if (!old.bytes || is_ordered(old, *current)) continue;
      if (is_observed(old, observed_bytes(records, *current))) continue;
      return report_late_use(party(old), allocation);
    }
    offset += page ? kShadowPageBytes : kGranuleBytes;
  }
}

void forget(Allocation& allocation) {
  for (Granule& granule : std::span(allocation.shadow, allocation.bytes / kGranuleBytes + 1)) {
    if (granule.records[0].spills) spare_lists.push_back(granule.records[0].epoch);
    granule = {};
  }
}

}  // namespace cuco::emu
