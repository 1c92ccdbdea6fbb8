// What the ranks of one connection know about each other's memory.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace cuco::loopback {

class Window {
 public:
  explicit Window(int ranks) : parts_(ranks), missing_(ranks) {}

  // Returns when every rank has added its part.
  void add(int rank, void* data, size_t bytes, bool on_device) {
    std::unique_lock lock(mutex_);
    parts_[rank] = {static_cast<char*>(data), bytes, on_device};
    if (--missing_ == 0) complete_.notify_all();
    complete_.wait(lock, [&] { return missing_ == 0; });
  }

  // A network card would refuse an access outside the window, and so does this.
  char* at(int rank, uint64_t offset, size_t bytes) const {
    const Part& part = parts_.at(rank);
    if (offset > part.bytes || bytes > part.bytes - offset) {
      throw std::out_of_range("a GIN transfer reaches outside its window");
    }
    return part.data + offset;
  }

  bool on_device(int rank) const { return parts_.at(rank).on_device; }

  uint64_t* signal_total(int rank, uint64_t offset) {
    const std::lock_guard lock(mutex_);
    return &signal_totals_[{rank, offset}];
  }

 private:
  struct Part {
    char* data;
    size_t bytes;
    bool on_device;
  };

  std::vector<Part> parts_;
  int missing_;
  std::map<std::pair<int, uint64_t>, uint64_t> signal_totals_;
  std::mutex mutex_;
  std::condition_variable complete_;
};

// Hands every rank that asks with the same key the same object, for as long as one holds it.
template <typename T>
class Rendezvous {
 public:
  template <typename... Arguments>
  std::shared_ptr<T> meet(uint64_t key, Arguments... arguments) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<T> object = objects_[key].lock();
    if (!object) objects_[key] = object = std::make_shared<T>(arguments...);
    return object;
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<T>> objects_;
};

// Registration is collective, so the n-th one on each rank is the same window.
struct Member {
  std::shared_ptr<Rendezvous<Window>> group;
  int rank;
  int ranks;
  uint64_t registrations = 0;
};

}  // namespace cuco::loopback
