// One rank's memory: what a program asks for in its set-up, and the inputs of each step.
#pragma once

#include <algorithm>
#include <map>

#include "cuco_draw.h"

using Numbers = std::map<std::string, double>;
using Outputs = std::map<std::string, std::vector<double>>;

// Calls `use` with a value of the C++ type that `type` names.
template <typename Use>
void with_type(cuco::Type type, Use use) {
  if (type == cuco::Type::f32) use(float{});
  if (type == cuco::Type::f16) use(__half{});
  if (type == cuco::Type::bf16) use(__nv_bfloat16{});
  if (type == cuco::Type::i32) use(int32_t{});
  if (type == cuco::Type::i8) use(int8_t{});
}

template <typename T>
__global__ void draw_input(cuco::harness::Draw input, uint64_t key) {
  const size_t stride = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < input.count; i += stride) {
    static_cast<T*>(input.data)[i] = static_cast<T>(cuco::harness::value_at(input, key, i));
  }
}

template <typename T>
void launch_draw(const cuco::harness::Draw& input, uint64_t key, cudaStream_t stream) {
  const int blocks = std::min<size_t>(4096, input.count / 256 + 1);
  draw_input<T><<<blocks, 256, 0, stream>>>(input, key);
}

template <typename T>
std::vector<double> download(const void* data, size_t count) {
  using Wide = std::conditional_t<std::is_integral_v<T>, double, float>;
  std::vector<T> raw(count);
  CUCO_CHECK(cudaMemcpy(raw.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<Wide>(raw[i]);
  return values;
}

class Memory final : public cuco::Context {
 public:
  Memory(int rank, int ranks, ncclComm_t comm, const Numbers& shape)
      : Context(rank, ranks, comm), shape_(shape) {}

  double shape(const std::string& name) const override {
    if (!shape_.contains(name)) throw std::runtime_error("the shape has no '" + name + "'");
    return shape_.at(name);
  }

  // Draws the inputs that belong to `key`, and fills the outputs with NaN.
  void prepare(uint64_t key, cudaStream_t stream) const {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const Tensor& tensor = tensors_[i];
      if (tensor.is_input) {
        with_type(tensor.values.type, [&](auto value) {
          launch_draw<decltype(value)>(tensor.values, cuco::harness::key_of(key, rank, i), stream);
        });
      } else {
        CUCO_CHECK(
            cudaMemsetAsync(tensor.values.data, cuco::harness::kPoison, tensor.bytes, stream));
      }
    }
  }

  Outputs outputs() const {
    Outputs found;
    for (const Tensor& tensor : tensors_) {
      if (tensor.is_input) continue;
      with_type(tensor.values.type, [&](auto value) {
        found[tensor.name] = download<decltype(value)>(tensor.values.data, tensor.values.count);
      });
    }
    return found;
  }

  void release() {
    for (void* each : std::exchange(allocations_, {})) CUCO_CHECK(ncclMemFree(each));
  }

 private:
  struct Tensor {
    std::string name;
    bool is_input;
    size_t bytes;
    cuco::harness::Draw values;
  };

  void* allocate(size_t bytes) override {
    void* data;
    CUCO_CHECK(ncclMemAlloc(&data, std::max<size_t>(bytes, 1)));
    return allocations_.emplace_back(data);
  }

  void* declare(const std::string& name, cuco::Type type, size_t count,
                const cuco::Fill* fill) override {
    const size_t bytes = count * cuco::harness::kTypeBytes[static_cast<int>(type)];
    cuco::harness::Draw values{allocate(bytes), count, type};
    if (fill != nullptr) {
      values.kind = fill->kind;
      values.offset = fill->offset;
      values.scale = fill->scale;
      values.choices = static_cast<int>(fill->weights.size());
      if (fill->kind == cuco::Fill::Kind::choice) {
        values.cumulative = upload(cuco::harness::cumulative(fill->weights));
      }
    }
    tensors_.push_back({name, fill != nullptr, bytes, values});
    return values.data;
  }

  const float* upload(const std::vector<float>& sums) {
    float* data = scratch<float>(sums.size());
    CUCO_CHECK(cudaMemcpy(data, sums.data(), sums.size() * sizeof(float), cudaMemcpyHostToDevice));
    return data;
  }

  const Numbers& shape_;
  std::vector<Tensor> tensors_;
  std::vector<void*> allocations_;
};
