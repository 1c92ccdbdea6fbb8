#include "channel.h"

#include <cuda_runtime.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <mutex>
#include <stdexcept>
#include <tuple>

namespace cuco::harness {
namespace {

FILE* replies = stderr;
int memory = -1;
size_t memory_size = 0;
std::mutex mutex;

// Filling and pinning a large block takes longer than a program's timed rounds, and the next
// program needs the same sizes. So those are kept, by size, with their offsets.
constexpr size_t kKeptBytes = 16 << 20;
std::multimap<size_t, std::pair<char*, size_t>> kept;

size_t whole_pages(size_t bytes) {
  const size_t page = sysconf(_SC_PAGESIZE);
  return (bytes / page + 1) * page;
}

}  // namespace

void open_channel(int reply_fd, int memory_fd) {
  replies = fdopen(reply_fd, "w");
  memory = memory_fd;
}

void reply(const std::string& event, const std::string& fields) {
  const std::lock_guard lock(mutex);
  fprintf(replies, "{\"event\":\"%s\"%s%s}\n", event.c_str(), fields.empty() ? "" : ",",
          fields.c_str());
  fflush(replies);
}

void fail(const std::string& message) {
  fflush(stdout);
  reply("error", "\"message\":" + json_string(message));
  _exit(1);
}

void refuse_shape(const std::string& message) {
  fflush(stdout);
  reply("refused", "\"message\":" + json_string(message));
  _exit(1);
}

std::string json_string(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c < ' ' ? ' ' : c;
  }
  return quoted + "\"";
}

std::string json_list(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list += (list.empty() ? "" : ",") + item;
  return "[" + list + "]";
}

SharedBytes::SharedBytes(size_t size) : size_(whole_pages(size)) {
  {
    const std::lock_guard lock(mutex);
    if (const auto block = kept.extract(size_)) {
      std::tie(data_, offset_) = block.mapped();
      return;
    }
    offset_ = memory_size;
    memory_size += size_;
    if (ftruncate(memory, memory_size) != 0) throw std::runtime_error("out of shared memory");
  }
  void* mapped =
      mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memory, offset_);
  if (mapped == MAP_FAILED) throw std::runtime_error("cannot map shared memory");
  data_ = static_cast<char*>(mapped);
  // Pinning only makes copies faster, and some containers refuse it.
  pinned_ = cudaHostRegister(data_, size_, cudaHostRegisterPortable) == cudaSuccess;
  if (!pinned_) cudaGetLastError();
}

SharedBytes::~SharedBytes() {
  if (size_ >= kKeptBytes) {
    const std::lock_guard lock(mutex);
    kept.emplace(size_, std::pair(data_, offset_));
    return;
  }
  if (pinned_) cudaHostUnregister(data_);
  madvise(data_, size_, MADV_REMOVE);  // the file cannot shrink, but its pages can be given back
  munmap(data_, size_);
}

}  // namespace cuco::harness
