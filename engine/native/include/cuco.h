// The interface between a workload and the harness. See docs/reference/workloads.md.
//
// A workload is two classes. Its state declares tensors and owns buffers and kernels; its
// schedule sets up communication and enqueues one step. Ranks may be threads of one process on
// one GPU, so neither may use mutable globals, and a step may not allocate, free or synchronise
// the whole device.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <nccl.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "cuco_rows.h"

// Throws if a CUDA, NCCL or cuBLAS call fails.
#define CUCO_CHECK(call) ::cuco::check((call), #call, __FILE__, __LINE__)

namespace cuco {

template <typename Status>
void check(Status status, const char* call, const char* file, int line) {
  if (status == Status{}) return;
  std::string reason = "status " + std::to_string(static_cast<int>(status));
  if constexpr (std::is_same_v<Status, cudaError_t>) reason = cudaGetErrorString(status);
  if constexpr (std::is_same_v<Status, ncclResult_t>) reason = ncclGetErrorString(status);
  throw std::runtime_error(std::string(file) + ":" + std::to_string(line) + ": " + call + ": " +
                           reason);
}

enum class Type { f32, f16, bf16, i32, i8 };

template <typename T>
constexpr Type type_of() {
  if constexpr (std::is_same_v<T, float>) return Type::f32;
  if constexpr (std::is_same_v<T, __half>) return Type::f16;
  if constexpr (std::is_same_v<T, __nv_bfloat16>) return Type::bf16;
  if constexpr (std::is_same_v<T, int32_t>) return Type::i32;
  if constexpr (std::is_same_v<T, int8_t>) return Type::i8;
}

// How the harness draws an input's values, afresh for every rank and step.
struct Fill {
  enum class Kind { normal, uniform, choice } kind;
  float offset = 0;
  float scale = 1;
  std::vector<float> weights = {};
};

inline Fill normal(float deviation) { return {Fill::Kind::normal, 0, deviation}; }
inline Fill uniform(float low, float high) { return {Fill::Kind::uniform, low, high - low}; }
// The whole number i, with a chance proportional to weights[i].
inline Fill choice(std::vector<float> weights) {
  return {Fill::Kind::choice, 0, 1, std::move(weights)};
}

// One rank, as a workload sees it during set-up. All memory that it hands out comes from
// ncclMemAlloc, so it can be registered as a window, and is freed by the harness.
class Context {
 public:
  const int rank;
  const int ranks;
  const ncclComm_t comm;

  // A value from the [shape] table of workload.toml.
  virtual double shape(const std::string& name) const = 0;

  // Holds no data until a step begins.
  template <typename T>
  const T* input(const std::string& name, size_t count, const Fill& fill) {
    return static_cast<const T*>(declare(name, type_of<T>(), count, &fill));
  }

  // Every step must write every element.
  template <typename T>
  T* output(const std::string& name, size_t count) {
    return static_cast<T*>(declare(name, type_of<T>(), count, nullptr));
  }

  template <typename T>
  T* scratch(size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }

  // Memory that an exchange reads or writes. Its size must be the same on every rank.
  Buffer buffer(size_t rows, size_t row_bytes) {
    return {scratch<char>(rows * row_bytes), rows, row_bytes};
  }

 protected:
  Context(int rank, int ranks, ncclComm_t comm) : rank(rank), ranks(ranks), comm(comm) {}
  ~Context() = default;
  virtual void* declare(const std::string& name, Type type, size_t count, const Fill* fill) = 0;
  virtual void* allocate(size_t bytes) = 0;
};

// The gate of a stage whose rows are all there. A gated stage hands its gate to its kernel by
// value, and all threads of a block call `wait` together before they read those rows of the target.
struct Open {
  __device__ void wait(int /* first_row */, int /* count */) {}
};

// What the harness runs. When `stream` has drained after a step, the outputs must be complete.
struct Program {
  virtual ~Program() = default;
  virtual void step(cudaStream_t stream) = 0;
};

template <typename State, typename Schedule>
struct Workload final : Program {
  explicit Workload(Context& context) : state(context), schedule(context, state) {}
  void step(cudaStream_t stream) override { schedule.step(stream); }

  State state;
  Schedule schedule;
};

}  // namespace cuco

#define CUCO_WORKLOAD(State, Schedule)                            \
  extern "C" cuco::Program* cuco_create(cuco::Context& context) { \
    return new cuco::Workload<State, Schedule>(context);          \
  }
