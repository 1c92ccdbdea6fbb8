// Each rank cuts its matrix into a tile for every rank. Owners combine the tiles that they get, and
// send each result back. The way out is an ncclAlltoAll, and the way back a loop of messages.
#include "cuco.h"

struct State {
  explicit State(cuco::Context& context)
      : ranks(context.ranks), rows(context.shape("rows")), width(context.shape("width")) {
    const size_t row_bytes = width * sizeof(float);
    x = context.input<float>("x", size_t(ranks) * rows * width, cuco::normal(1));
    y = context.output<float>("y", size_t(ranks) * rows * width);
    packed = context.buffer(ranks * rows, row_bytes);
    arrived = context.buffer(ranks * rows, row_bytes);
    returned = context.buffer(ranks * rows, row_bytes);
  }

  const int ranks, rows, width;
  const float* x;                          // [rows][ranks][width]
  float* y;                                // the same
  cuco::Buffer packed, arrived, returned;  // [ranks][rows][width]
};

// Block (row, tile) moves one row of one tile, between the two layouts.
template <bool kIsPacking>
__global__ void rearrange(const float* from, float* to, int width) {
  const size_t by_row = (size_t(blockIdx.x) * gridDim.y + blockIdx.y) * width;
  const size_t by_tile = (size_t(blockIdx.y) * gridDim.x + blockIdx.x) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    to[(kIsPacking ? by_tile : by_row) + i] = from[(kIsPacking ? by_row : by_tile) + i];
  }
}

__global__ void running_sum(float* tiles, size_t tile, int ranks) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  for (int r = 1; i < tile && r < ranks; ++r) tiles[r * tile + i] += tiles[(r - 1) * tile + i];
}

struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    const dim3 grid(s.rows, s.ranks);
    const size_t tile = size_t(s.rows) * s.width;
    rearrange<true><<<grid, 128, 0, stream>>>(s.x, s.packed.row<float>(0), s.width);
    CUCO_CHECK(ncclAlltoAll(s.packed.data, s.arrived.data, tile, ncclFloat32, comm, stream));
    running_sum<<<(tile + 255) / 256, 256, 0, stream>>>(s.arrived.row<float>(0), tile, s.ranks);
    CUCO_CHECK(ncclGroupStart());
    for (int peer = 0; peer < s.ranks; ++peer) {
      CUCO_CHECK(ncclSend(s.arrived.row(peer * s.rows), tile, ncclFloat32, peer, comm, stream));
      CUCO_CHECK(ncclRecv(s.returned.row(peer * s.rows), tile, ncclFloat32, peer, comm, stream));
    }
    CUCO_CHECK(ncclGroupEnd());
    rearrange<false><<<grid, 128, 0, stream>>>(s.returned.row<float>(0), s.y, s.width);
  }

  State& s;
  const ncclComm_t comm;
};

CUCO_WORKLOAD(State, Schedule)
