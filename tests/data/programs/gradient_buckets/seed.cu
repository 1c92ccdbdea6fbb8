// Data-parallel training in miniature: an ncclAllReduce for each bucket of gradients, in place.
#include "cuco.h"

struct State {
  explicit State(cuco::Context& context)
      : buckets(context.shape("buckets")), bucket(context.shape("bucket")) {
    const size_t values = buckets * bucket;
    weights = context.input<float>("weights", values, cuco::normal(1));
    samples = context.input<float>("samples", values, cuco::normal(1));
    updated = context.output<float>("updated", values);
    gradients = context.scratch<float>(values);
  }

  const int buckets;
  const size_t bucket;
  const float *weights, *samples;
  float *gradients, *updated;
};

__device__ float slope(float weight, float sample) {
  const float activation = tanhf(weight * sample);
  return (activation - 0.5f) * (1 - activation * activation) * sample;
}

__global__ void backward(const float* weights, const float* samples, float* gradients, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) gradients[i] = slope(weights[i], samples[i]);
}

__global__ void descend(const float* weights, const float* gradients, float* updated, size_t n) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) updated[i] = weights[i] - 0.5f * gradients[i];
}

struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    const int blocks = (s.bucket + 255) / 256;
    for (int b = 0; b < s.buckets; ++b) {
      const size_t first = b * s.bucket;
      float* own = s.gradients + first;
      backward<<<blocks, 256, 0, stream>>>(s.weights + first, s.samples + first, own, s.bucket);
      CUCO_CHECK(ncclAllReduce(own, own, s.bucket, ncclFloat, ncclAvg, comm, stream));
      descend<<<blocks, 256, 0, stream>>>(s.weights + first, own, s.updated + first, s.bucket);
    }
  }

  State& s;
  const ncclComm_t comm;
};

CUCO_WORKLOAD(State, Schedule)
