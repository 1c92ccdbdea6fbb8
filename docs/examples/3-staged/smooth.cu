// Each rank smooths its own rows, and then every rank gets all of them.
#include "cuco.h"

struct State {
  explicit State(cuco::Context& context)
      : rows(context.shape("rows")), width(context.shape("width")), count(size_t(rows) * width) {
    x = context.input<float>("x", count, cuco::normal(1));
    mine = context.buffer(rows, width * sizeof(float));
    float* output = context.output<float>("all", count * context.ranks);
    all = {(char*)output, size_t(rows) * context.ranks, mine.row_bytes};
  }

  const int rows, width;
  const size_t count;
  const float* x;
  cuco::Buffer mine, all;
};

cuco::Route by_rank(const State& s, int from, int to) { return {0, from * s.rows, s.rows}; }

// EVOLVE-BLOCK-START kernels
constexpr int kThreads = 32;  // cuco: tune 32 64 128

__global__ void smooth_kernel(const float* x, float* y, int width) {
  const size_t row = size_t(blockIdx.x) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[row + i] = 0.5f * (x[row + i] + x[row + (i + 1) % width]);
  }
}

void smooth(State& s, cuco::Rows rows, cudaStream_t stream) {
  const float* x = s.x + size_t(rows.first) * s.width;
  smooth_kernel<<<rows.count, kThreads, 0, stream>>>(x, s.mine.row<float>(rows.first), s.width);
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    smooth(s, {0, s.rows}, stream);
    CUCO_CHECK(ncclAllGather(s.mine.data, s.all.data, s.count, ncclFloat, comm, stream));
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
