// The worker's two links to the referee: a pipe for replies, and shared memory for tensors.
// Standard output is not one of them, so nothing that a candidate prints counts.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace cuco::harness {

void open_channel(int reply_fd, int memory_fd);

// Sends one line of JSON. `fields` is the inside of the object, after its "event".
void reply(const std::string& event, const std::string& fields = "");

// Reports an error and ends the process at once: other ranks may be waiting for this one for ever.
[[noreturn]] void fail(const std::string& message);

// The same, for a workload whose set-up will not take its shape.
[[noreturn]] void refuse_shape(const std::string& message);

std::string json_string(const std::string& text);
std::string json_list(const std::vector<std::string>& items);

// A new stretch of the memory that the referee reads.
class SharedBytes {
 public:
  explicit SharedBytes(size_t size);
  ~SharedBytes();
  SharedBytes(const SharedBytes&) = delete;

  char* data() const { return data_; }
  size_t offset() const { return offset_; }

 private:
  size_t size_;
  size_t offset_;
  char* data_;
  bool pinned_ = false;
};

}  // namespace cuco::harness
