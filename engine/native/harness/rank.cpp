#include "rank.h"

#include "delays.h"

namespace cuco::harness {
namespace {

size_t slot_bytes(size_t bytes) { return (bytes + 255) / 256 * 256; }

}  // namespace

Rank::Rank(int rank, int ranks, ncclComm_t comm, cudaStream_t stream, Shape shape, int depth)
    : Context(rank, ranks, comm), stream_(stream), shape_(std::move(shape)), depth_(depth) {
  CUCO_CHECK(cudaEventCreateWithFlags(&stop_, cudaEventDisableTiming));
}

Rank::~Rank() {
  program_.reset();
  for (void* allocation : allocations_) ncclMemFree(allocation);
  cudaFreeHost(flags_);
  cudaEventDestroy(stop_);
}

void Rank::set_up(Factory create) {
  try {
    program_.reset(create(*this));
  } catch (const std::invalid_argument& refusal) {
    refuse_shape(refusal.what());
  }
  for (Tensor& tensor : tensors_) {
    if (tensor.is_input) continue;
    tensor.snapshots = scratch<char>(depth_ * slot_bytes(tensor.bytes));
    tensor.published = std::make_unique<SharedBytes>(depth_ * tensor.bytes);
  }
  CUCO_CHECK(cudaMallocHost(&flags_, (tensors_.size() + 1) * sizeof(int)));
  std::fill_n(flags_, tensors_.size(), 0);
  CUCO_CHECK(cudaDeviceSynchronize());
}

double Rank::shape(const std::string& name) const {
  const auto found = shape_.find(name);
  if (found != shape_.end()) return found->second;
  throw std::runtime_error("the [shape] table of workload.toml has no '" + name + "'");
}

void* Rank::allocate(size_t bytes) {
  void* data;
  CUCO_CHECK(ncclMemAlloc(&data, std::max<size_t>(bytes, 1)));
  allocations_.push_back(data);
  return data;
}

void* Rank::declare(const std::string& name, Type type, size_t count, const Fill* fill) {
  const size_t bytes = count * kTypeBytes[static_cast<int>(type)];
  Draw values{};
  values.data = allocate(bytes);
  values.count = count;
  values.type = type;
  if (fill != nullptr) {
    values.kind = fill->kind;
    values.offset = fill->offset;
    values.scale = fill->scale;
    values.choices = static_cast<int>(fill->weights.size());
    if (fill->kind == Fill::Kind::choice) values.cumulative = upload_cumulative(fill->weights);
  }
  tensors_.push_back({name, fill != nullptr, values, bytes});
  return values.data;
}

const float* Rank::upload_cumulative(const std::vector<float>& weights) {
  const std::vector<float> sums = cumulative(weights);
  float* device = scratch<float>(sums.size());
  CUCO_CHECK(cudaMemcpy(device, sums.data(), sums.size() * sizeof(float), cudaMemcpyHostToDevice));
  return device;
}

void Rank::prepare(uint64_t key) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = tensors_[i];
    if (tensor.is_input) {
      draw(tensor.values, key_of(key, rank, i), stream_);
    } else {
      CUCO_CHECK(cudaMemsetAsync(tensor.values.data, kPoison, tensor.bytes, stream_));
    }
  }
}

// The snapshot follows the stop in stream order, before any barrier or host delay could give
// work that was left on another stream, or on the network, the time to land.
void Rank::step(int slot, int delay_microseconds, uint64_t delay_seed, Recorder* recorder) {
  {
    const LaunchDelays delays(delay_seed, delay_microseconds);
    const Recording recording(recorder);
    program_->step(stream_);
  }
  CUCO_CHECK(cudaEventRecord(stop_, stream_));
  for (const Tensor& tensor : tensors_) {
    if (tensor.is_input) continue;
    CUCO_CHECK(cudaMemcpyAsync(tensor.snapshots + slot * slot_bytes(tensor.bytes),
                               tensor.values.data, tensor.bytes, cudaMemcpyDeviceToDevice,
                               stream_));
  }
  CUCO_CHECK(cudaGetLastError());
}

void Rank::audit_inputs(uint64_t key) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!tensors_[i].is_input) continue;
    flag_if_not_drawn(tensors_[i].values, key_of(key, rank, i), &flags_[i], stream_);
  }
}

void Rank::await_stop() { CUCO_CHECK(cudaEventSynchronize(stop_)); }

void Rank::drain() { CUCO_CHECK(cudaStreamSynchronize(stream_)); }

void Rank::publish_outputs(int steps) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = tensors_[i];
    if (tensor.is_input) continue;
    const size_t pitch = slot_bytes(tensor.bytes);
    flag_if_different(tensor.values.data, tensor.snapshots + (steps - 1) * pitch, tensor.bytes,
                      &flags_[i], stream_);
    for (int slot = 0; slot < steps; ++slot) {
      CUCO_CHECK(cudaMemcpyAsync(tensor.published->data() + slot * tensor.bytes,
                                 tensor.snapshots + slot * pitch, tensor.bytes,
                                 cudaMemcpyDeviceToHost, stream_));
    }
  }
  drain();
}

void Rank::publish_inputs(uint64_t key) {
  prepare(key);
  for (Tensor& tensor : tensors_) {
    if (!tensor.is_input) continue;
    if (!tensor.published) tensor.published = std::make_unique<SharedBytes>(tensor.bytes);
    CUCO_CHECK(cudaMemcpyAsync(tensor.published->data(), tensor.values.data, tensor.bytes,
                               cudaMemcpyDeviceToHost, stream_));
  }
  drain();
}

std::string Rank::layout(bool of_inputs) const {
  std::vector<std::string> items;
  for (const Tensor& tensor : tensors_) {
    if (tensor.is_input != of_inputs) continue;
    items.push_back("{\"name\":" + json_string(tensor.name) +
                    ",\"type\":" + json_string(kTypeNames[static_cast<int>(tensor.values.type)]) +
                    ",\"count\":" + std::to_string(tensor.values.count) +
                    ",\"offset\":" + std::to_string(tensor.published->offset()) + "}");
  }
  return json_list(items);
}

std::string Rank::flagged(bool of_inputs) {
  std::vector<std::string> names;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].is_input == of_inputs && std::exchange(flags_[i], 0)) {
      names.push_back(json_string(tensors_[i].name));
    }
  }
  return json_list(names);
}

}  // namespace cuco::harness
