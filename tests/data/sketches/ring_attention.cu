// Each rank's queries attend to every rank's rows, which serve as both keys and values. The
// softmax's sums are carried from block to block.
#include "common.h"

struct State : Sketch {
  explicit State(cuco::Context& c)
      : Sketch(c),
        q(matrix(c, "q", rows)),
        own(matrix(c, "own", rows)),
        kv(c.buffer(ranks * rows, row_bytes)),
        out(output(c, "out", rows)),
        sums(c.scratch<float2>(rows * width)) {}

  const float *q, *own;
  cuco::Buffer kv, out;
  float2* sums;  // of weighted values, and of weights
};

cuco::Route block_of(const State& s, int from, int) {
  return {from * s.rows, from * s.rows, s.rows};
}

template <typename Gate>
__global__ void attend_kernel(const float* q, const float* kv, cuco::Rows rows, float2* sums,
                              Gate gate) {
  const int width = blockDim.x;
  float2& sum = sums[blockIdx.x * width + threadIdx.x];
  for (int i = 0; i < rows.count; ++i) {
    gate.wait(rows.first + i, 1);
    const float* row = kv + i * width;
    float logit = 0;
    for (int k = 0; k < width; ++k) logit += q[blockIdx.x * width + k] * row[k];
    sum.x += expf(logit) * row[threadIdx.x];
    sum.y += expf(logit);
  }
}

__global__ void normalise_kernel(const float2* sums, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = sums[i].x / sums[i].y;
}

void start(State& s, cudaStream_t stream) {
  CUCO_CHECK(cudaMemsetAsync(s.sums, 0, s.rows * s.width * sizeof(float2), stream));
  CUCO_CHECK(cudaMemcpyAsync(s.kv.row(s.rank * s.rows), s.own, s.rows * s.row_bytes,
                             cudaMemcpyDeviceToDevice, stream));
}

template <typename Gate = cuco::Open>
void attend(State& s, cuco::Rows rows, cudaStream_t stream, Gate gate = {}) {
  attend_kernel<<<s.rows, s.width, 0, stream>>>(s.q, s.kv.row<float>(rows.first), rows, s.sums,
                                                gate);
}

void normalise(State& s, cudaStream_t stream) {
  normalise_kernel<<<s.rows, s.width, 0, stream>>>(s.sums, s.out.row<float>(0));
}

// EVOLVE-BLOCK-START schedule
struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    start(s, stream);
    CUCO_CHECK(ncclAllGather(s.kv.row(s.rank * s.rows), s.kv.data, s.rows * s.row_bytes, ncclChar,
                             comm, stream));
    attend(s, {0, s.ranks * s.rows}, stream);
    normalise(s, stream);
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
