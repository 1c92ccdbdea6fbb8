#include "recorder.h"

#include <mutex>
#include <utility>

#include "cuco.h"
#include "interpose.h"

namespace cuco::harness {
namespace {

// The origin is known to within the time that recording and awaiting it took.
constexpr std::chrono::microseconds kCloseEnough{15};
constexpr int kTriesAtAnOrigin = 20;

thread_local Recorder* active = nullptr;

std::mutex delivering;
Recorder* deliveries = nullptr;

const cudaEvent_t* note_delivery(int sender, int receiver, size_t bytes) {
  const std::lock_guard lock(delivering);
  const Work work{.kind = "transfer", .bytes = bytes, .sender = sender, .receiver = receiver};
  const Span* span = deliveries->add(work, true);
  return span ? span->events : nullptr;
}

}  // namespace

Recorder::Recorder(size_t capacity, cudaStream_t stream) : events_(2 * capacity) {
  spans_.reserve(capacity);
  CUCO_CHECK(cudaGetDevice(&origin_.device));
  CUCO_CHECK(cudaEventCreate(&origin_.event));
  for (cudaEvent_t& event : events_) {
    CUCO_CHECK(cudaEventCreate(&event));
    CUCO_CHECK(cudaEventRecord(event, stream));  // the driver may allocate at the first use
  }
  CUCO_CHECK(cudaStreamSynchronize(stream));
}

Recorder::~Recorder() {
  for (cudaEvent_t event : events_) cudaEventDestroy(event);
  cudaEventDestroy(origin_.event);
}

void Recorder::reset(cudaStream_t stream) {
  spans_.clear();
  dropped_ = 0;
  for (int i = 0; i < kTriesAtAnOrigin; ++i) {
    const Clock::time_point before = Clock::now();
    CUCO_CHECK(cudaEventRecord(origin_.event, stream));
    CUCO_CHECK(cudaEventSynchronize(origin_.event));
    origin_.time = Clock::now();
    if (origin_.time - before < kCloseEnough) break;
  }
}

Span* Recorder::add(const Work& work, bool on_device) {
  const size_t first_event = 2 * spans_.size();
  if (first_event == events_.size()) {
    ++dropped_;
    return nullptr;
  }
  spans_.push_back({.work = work, .events = on_device ? &events_[first_event] : nullptr});
  return &spans_.back();
}

Recording::Recording(Recorder* recorder) { active = recorder; }

Recording::~Recording() { active = nullptr; }

bool is_recording() { return active != nullptr; }

Bracket::Bracket(const Work& work) : recorder_(std::exchange(active, nullptr)) {
  if (recorder_ != nullptr) open(work, nullptr, false);
}

Bracket::Bracket(const Work* works, const cudaStream_t* streams, size_t count)
    : recorder_(std::exchange(active, nullptr)) {
  if (recorder_ == nullptr) return;
  // An event captured into a graph has no time. The graph's launch gets a span instead.
  for (size_t i = 0; i < count; ++i) open(works[i], streams[i], !is_capturing(streams[i]));
}

void Bracket::open(const Work& work, cudaStream_t stream, bool on_device) {
  Span* span = recorder_->add(work, on_device);
  if (span == nullptr) return;
  if (count_++ == 0) first_ = span;
  span->stream = stream;
  if (on_device) cudaEventRecord(span->events[0], stream);  // the step's end reports an error
  span->called = Clock::now();
}

Bracket::~Bracket() {
  for (Span* span = first_; span != first_ + count_; ++span) {
    span->returned = Clock::now();
    if (span->events != nullptr) cudaEventRecord(span->events[1], span->stream);
  }
  active = recorder_;
}

void record_deliveries(Recorder* recorder) {
  using Watcher = decltype(&note_delivery);
  const auto watch = reinterpret_cast<void (*)(Watcher)>(in_loopback("cuco_loopback_watch"));
  if (watch == nullptr) return;
  watch(nullptr);  // returns once no transfer is using the last recorder
  deliveries = recorder;
  if (recorder != nullptr) watch(note_delivery);
}

}  // namespace cuco::harness
