#include "workload.h"

#include <fstream>
#include <numeric>

#include "cuco.h"
#include "cuco_draw.h"
#include "findings.h"
#include "host.h"
#include "inputs.h"
#include "library.h"
#include "memory.h"
#include "options.h"
#include "process.h"
#include "stream.h"
#include "trace.h"
#include "transfer.h"

namespace cuco::emu {
namespace {

struct Tensor {
  std::string name;
  Allocation& memory;
  harness::Draw values;
  bool is_input;
  std::vector<float> cumulative;
};

std::vector<Knowledge> known_after_step;

void save(const Tensor& tensor, int step) {
  static std::ofstream file(options.tensors, std::ios::binary);
  if (options.tensors.empty()) return;
  write_report(text("{\"tensor\":", quoted(tensor.name), ",\"type\":\"",
                    harness::kTypeNames[int(tensor.values.type)], "\",\"count\":",
                    tensor.values.count, ",\"offset\":", file.tellp(), ",\"rank\":", own_rank(),
                    ",\"step\":", step, ",\"input\":", int(tensor.is_input), "}"));
  file.write(tensor.memory.data, tensor.memory.bytes).flush();
}

class WorkloadRank final : public Context {
 public:
  explicit WorkloadRank(ncclComm_t comm) : Context(own_rank(), rank_count(), comm) {
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  }

  double shape(const std::string& name) const override {
    if (options.shape.contains(name)) return options.shape[name];
    throw std::runtime_error("the [shape] table of workload.toml has no '" + name + "'");
  }

  void prepare(int step) {
    host().step = step;
    enter("harness", nullptr);
    enqueue(stream, {"harness, drawing inputs and poisoning outputs,", nullptr, [=, this] {
                       for (size_t i = 0; i < tensors_.size(); ++i) fill(i, step);
                     }});
  }

  // Outputs are read in stream order, so work left elsewhere races with this.
  void collect(int step) {
    check_launches();
    enter("harness", nullptr);
    enqueue(stream,
            {"harness, reading outputs when the step's stream has drained,", nullptr, [=, this] {
               save_outputs(step);
               known_after_step[step] = join(known_after_step[step], release());
             }});
  }

  void save_outputs(int step) const {
    for (const Tensor& tensor : tensors_) {
      if (tensor.is_input) continue;
      if (!options.traced) touch(tensor.memory.data, tensor.memory.bytes, false);
      save(tensor, step);
    }
  }

  cudaStream_t stream;

 private:
  void* allocate(size_t bytes) override {
    CUCO_ENTER();
    return emu::allocate(Allocation::Kind::symmetric, bytes).data;
  }

  void* declare(const std::string& name, Type type, size_t count, const Fill* fill) override {
    if (options.shape_only) end_run();
    Allocation& memory = *allocation_at(allocate(count * harness::kTypeBytes[int(type)]));
    memory.name = text(fill ? "input '" : "output '", name, "'");
    memory.is_input = fill != nullptr;
    Tensor& tensor =
        tensors_.emplace_back(Tensor{name, memory, {memory.data, count, type}, fill != nullptr});
    if (fill != nullptr) {
      if (fill->kind == Fill::Kind::choice) tensor.cumulative = harness::cumulative(fill->weights);
      tensor.values = {memory.data,
                       count,
                       type,
                       fill->kind,
                       fill->offset,
                       fill->scale,
                       tensor.cumulative.data(),
                       int(tensor.cumulative.size())};
    }
    return memory.data;
  }

  void fill(size_t index, int step) {
    Tensor& tensor = tensors_[index];
    tensor.memory.is_input = false;
    touch(tensor.memory.data, tensor.memory.bytes, true);
    tensor.memory.is_input = tensor.is_input;
    if (!tensor.is_input)
      return void(memset(tensor.memory.data, harness::kPoison, tensor.memory.bytes));
    if (options.primed && step > 0) return;
    const uint64_t key = harness::mix(options.key + step);
    draw_values(tensor.values, harness::key_of(key, rank, index));
    if (step == 0 && !options.traced) save(tensor, step);
  }

  std::deque<Tensor> tensors_;
};

Team& every_rank() {
  static Team team([] {
    std::vector<int> ranks(rank_count());
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }());
  return team;
}

void settle() {
  enter("the harness's barrier", nullptr);
  wait_for_device();
  every_rank().meet("", {});
}

ncclComm_t join_world() {
  static const ncclUniqueId id = [] {
    ncclUniqueId made;
    return ncclGetUniqueId(&made), made;
  }();
  ncclComm_t comm;
  ncclCommInitRank(&comm, rank_count(), id, own_rank());
  return comm;
}

Program* set_up(Program* (*create)(Context&), WorkloadRank& rank) {
  try {
    return create(rank);
  } catch (const std::invalid_argument& refusal) {
    stop({"shape", refusal.what(), {}, {own_rank()}});
  }
}

void trace_step(WorkloadRank& rank, Program& program) {
  settle();
  trace::recording = true;
  program.step(rank.stream);
  check_launches();
  enter("harness", nullptr);
  for (const MarkPointer& mark : outstanding(rank.stream)) wait_for(mark);
  trace::then({"end"});
  rank.save_outputs(options.steps - 1);
}

}  // namespace

void run_workload() {
  const auto create = reinterpret_cast<Program* (*)(Context&)>(load_program("cuco_create"));
  known_after_step.resize(options.steps);
  WorkloadRank& rank = *new WorkloadRank(join_world());
  Program* program = set_up(create, rank);
  settle();
  for (int step = 0; step < options.steps; ++step) {
    rank.prepare(step);
    if (options.traced && step == options.steps - 1) return trace_step(rank, *program);
    program->step(rank.stream);
    rank.collect(step);
  }
  settle();
  delete program;
}

void conclude_workload() {
  if (options.traced) return write_report(trace::as_json());
  for (int step = 0; step < options.steps; ++step) {
    check_landed(step, known_after_step[step], "when the step ends");
  }
}

}  // namespace cuco::emu
