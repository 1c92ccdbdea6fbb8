// Sequence parallelism: each rank normalises its own rows, and the next layer needs all of them.
// The step is made of free functions, and the all-gather is in place.
#include "cuco.h"

using bf16 = __nv_bfloat16;

constexpr int kWarp = 32;

struct State {
  explicit State(cuco::Context& c)
      : rank(c.rank), ranks(c.ranks), rows(c.shape("rows")), width(c.shape("width")) {
    x = c.input<bf16>("x", size_t(rows) * width, cuco::normal(1));
    gathered = c.output<bf16>("gathered", size_t(ranks) * rows * width);
    mixed = c.output<bf16>("mixed", size_t(rows) * width);
  }

  size_t share() const { return size_t(rows) * width; }

  const int rank, ranks, rows, width;
  const bf16* x;
  bf16 *gathered, *mixed;
};

// One block for each row. Every warp finds the row's largest value for itself.
__global__ void normalise(const bf16* __restrict__ x, bf16* __restrict__ out, int width) {
  const bf16* row = x + size_t(blockIdx.x) * width;
  float largest = 1e-6f;
  for (int i = threadIdx.x % kWarp; i < width; i += kWarp) {
    largest = fmaxf(largest, fabsf(float(row[i])));
  }
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, lanes));
  }
  bf16* target = out + size_t(blockIdx.x) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) target[i] = bf16(float(row[i]) / largest);
}

__global__ void mix(bf16* gathered, bf16* mixed, size_t share, int ranks) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= share) return;
  float sum = 0;
  for (int r = 0; r < ranks; ++r) sum += float(gathered[r * share + i]) * (r + 1);
  mixed[i] = bf16(sum);
}

static void gather(State& s, ncclComm_t comm, cudaStream_t stream) {
  bf16* own = s.gathered + s.rank * s.share();
  normalise<<<s.rows, 4 * kWarp, 0, stream>>>(s.x, own, s.width);
  CUCO_CHECK(ncclAllGather(own, s.gathered, s.share(), ncclBfloat16, comm, stream));
}

static void next_layer(State& s, cudaStream_t stream) {
  mix<<<(s.share() + 255) / 256, 256, 0, stream>>>(s.gathered, s.mixed, s.share(), s.ranks);
}

class Schedule {
 public:
  Schedule(cuco::Context& context, State& state) : state_(state), comm_(context.comm) {}

  void step(cudaStream_t stream) const {
    gather(state_, comm_, stream);
    next_layer(state_, stream);
  }

 private:
  State& state_;
  ncclComm_t comm_;
};

CUCO_WORKLOAD(State, Schedule)
