// One rank of one set-up program: its tensors, and what the harness does to them around a step.
#pragma once

#include <map>
#include <memory>

#include "channel.h"
#include "cuco.h"
#include "kernels.h"
#include "recorder.h"

namespace cuco::harness {

using Shape = std::map<std::string, double>;
using Factory = Program* (*)(Context&);

class Rank final : public Context {
 public:
  // `depth` is the most steps that one round may run back to back.
  Rank(int rank, int ranks, ncclComm_t comm, cudaStream_t stream, Shape shape, int depth);
  ~Rank();

  void set_up(Factory create);
  double shape(const std::string& name) const override;

  // Enqueued on the rank's stream.
  void prepare(uint64_t key);
  void step(int slot, int delay_microseconds, uint64_t delay_seed, Recorder* recorder = nullptr);
  void audit_inputs(uint64_t key);

  // These block.
  void await_stop();
  void drain();
  void publish_outputs(int steps);
  void publish_inputs(uint64_t key);

  // As JSON: where the published tensors are, and the names of those that misbehaved.
  std::string layout(bool of_inputs) const;
  std::string flagged(bool of_inputs);

 private:
  struct Tensor {
    std::string name;
    bool is_input;
    Draw values;
    size_t bytes;
    char* snapshots = nullptr;
    std::unique_ptr<SharedBytes> published = nullptr;
  };

  void* declare(const std::string& name, Type type, size_t count, const Fill* fill) override;
  void* allocate(size_t bytes) override;
  const float* upload_cumulative(const std::vector<float>& weights);

  cudaStream_t stream_;
  Shape shape_;
  int depth_;
  cudaEvent_t stop_;
  std::vector<void*> allocations_;
  std::vector<Tensor> tensors_;
  int* flags_ = nullptr;  // one for each tensor, in pinned host memory
  std::unique_ptr<Program> program_;
};

}  // namespace cuco::harness
