// Each rank smooths its own rows, and then every rank gets all of them.
#include "cuco.h"

struct State {
  explicit State(cuco::Context& context)
      : rows(context.shape("rows")), width(context.shape("width")), count(size_t(rows) * width) {
    x = context.input<float>("x", count, cuco::normal(1));
    mine = context.scratch<float>(count);
    all = context.output<float>("all", count * context.ranks);
  }

  const int rows, width;
  const size_t count;
  const float* x;
  float *mine, *all;
};

// EVOLVE-BLOCK-START kernels
constexpr int kThreads = 32;  // cuco: tune 32 64 128

__global__ void smooth_kernel(const float* x, float* y, int width) {
  const size_t row = size_t(blockIdx.x) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[row + i] = 0.5f * (x[row + i] + x[row + (i + 1) % width]);
  }
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    smooth_kernel<<<s.rows, kThreads, 0, stream>>>(s.x, s.mine, s.width);
    CUCO_CHECK(ncclAllGather(s.mine, s.all, s.count, ncclFloat, comm, stream));
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
