// Notes when each piece of a step ran, for a timeline. No round that is scored has a recorder.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <string>
#include <vector>

namespace cuco::harness {

using Clock = std::chrono::steady_clock;

// What a call does. It is put into words only after the step.
struct Work {
  const char* kind;
  const char* name = "";
  size_t bytes = 0;
  const void* kernel = nullptr;
  bool kernel_is_handle = false;  // a cudaKernel_t, and not the address of a function
  size_t gemm[4] = {};            // m, n, k and the batch
  int calls = 1;
  int sender = 0;
  int receiver = 0;
};

struct Span {
  Work work;
  cudaStream_t stream = nullptr;
  const cudaEvent_t* events = nullptr;  // its start and its end, unless only the host took part
  Clock::time_point called = {};
  Clock::time_point returned = {};
};

// One moment on both a GPU's clock and the host's. Events of two GPUs cannot be subtracted.
struct Origin {
  cudaEvent_t event;
  Clock::time_point time;
  int device;
};

// Everything is made beforehand: in mid-step, another rank's kernel may be waiting for this one.
class Recorder {
 public:
  // Call both with `stream` idle and its device current.
  Recorder(size_t capacity, cudaStream_t stream);
  void reset(cudaStream_t stream);
  ~Recorder();
  Recorder(const Recorder&) = delete;

  // Null when it is full.
  Span* add(const Work& work, bool on_device);

  const Origin& origin() const { return origin_; }

  // JSON fields, with times in milliseconds since `start`. The device must have drained.
  std::string report(const Origin& origin, Clock::time_point start, cudaStream_t main) const;

 private:
  std::vector<cudaEvent_t> events_;
  std::vector<Span> spans_;
  size_t dropped_ = 0;
  Origin origin_;
};

// While one exists, this thread's calls go to the recorder, if there is one.
class Recording {
 public:
  explicit Recording(Recorder* recorder);
  ~Recording();
  Recording(const Recording&) = delete;
};

bool is_recording();

// Surrounds one call. Calls that a library makes inside it are part of it.
class Bracket {
 public:
  // Only the host takes part.
  explicit Bracket(const Work& work);
  // One piece of work on each stream.
  Bracket(const Work* works, const cudaStream_t* streams, size_t count);
  Bracket(const Work& work, cudaStream_t stream) : Bracket(&work, &stream, 1) {}
  ~Bracket();
  Bracket(const Bracket&) = delete;

 private:
  void open(const Work& work, cudaStream_t stream, bool on_device);

  Recorder* recorder_;
  Span* first_ = nullptr;
  size_t count_ = 0;
};

// Has the loopback plugin, if it is loaded, note its transfers. Null stops that.
void record_deliveries(Recorder* recorder);

}  // namespace cuco::harness
