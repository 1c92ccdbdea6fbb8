// Smooths a field twice with a cross-shaped stencil. The rows are cut into slabs, one for each
// rank, in a ring. Only the `radius` rows at either edge of a slab need a neighbour's data, yet
// every sweep waits for the whole exchange.
#include "cuco.h"

struct State {
  explicit State(cuco::Context& context)
      : columns(context.shape("columns")), radius(context.shape("radius")) {
    const int total = context.shape("rows");
    rows = total / context.ranks + (context.rank < total % context.ranks ? 1 : 0);
    if (rows < radius)
      throw std::invalid_argument("a slab must be as high as the stencil's radius");
    field = context.input<float>("field", size_t(rows) * columns, cuco::normal(1));
    smoothed = context.output<float>("smoothed", size_t(rows) * columns);
    first = context.scratch<float>(size_t(rows + 2 * radius) * columns);
    second = context.scratch<float>(size_t(rows + 2 * radius) * columns);
  }

  const int columns, radius;
  int rows;               // of this rank's slab; the first ranks take what is left over
  const float* field;     // [rows][columns]
  float* smoothed;        // [rows][columns]
  float *first, *second;  // [radius + rows + radius][columns]: a slab between its two halos
};

constexpr int kThreads = 256;

// `in` points at the first row to smooth, and has `radius` more rows above and below.
__global__ void sweep(const float* in, float* out, int columns, int radius) {
  const int column = blockIdx.y * kThreads + threadIdx.x;
  if (column >= columns) return;
  const float* row = in + size_t(blockIdx.x) * columns;
  float sum = row[column], weights = 1;
  for (int d = 1; d <= radius; ++d) {
    const float weight = 1.0f / (1 + d);
    const float across = row[max(column - d, 0)] + row[min(column + d, columns - 1)];
    sum += weight * (across + row[column - d * columns] + row[column + d * columns]);
    weights += 4 * weight;
  }
  out[size_t(blockIdx.x) * columns + column] = sum / weights;
}

class Schedule {
 public:
  Schedule(cuco::Context& context, State& state)
      : s(state),
        comm(context.comm),
        above((context.rank + context.ranks - 1) % context.ranks),
        below((context.rank + 1) % context.ranks),
        halo(size_t(s.radius) * s.columns),
        slab(size_t(s.rows) * s.columns) {}

  void step(cudaStream_t stream) {
    const dim3 grid(s.rows, (s.columns + kThreads - 1) / kThreads);
    CUCO_CHECK(cudaMemcpyAsync(s.first + halo, s.field, slab * sizeof(float),
                               cudaMemcpyDeviceToDevice, stream));
    exchange_halos(s.first, stream);
    sweep<<<grid, kThreads, 0, stream>>>(s.first + halo, s.second + halo, s.columns, s.radius);
    exchange_halos(s.second, stream);
    sweep<<<grid, kThreads, 0, stream>>>(s.second + halo, s.smoothed, s.columns, s.radius);
  }

 private:
  // With two ranks both neighbours are the same, and messages match in the order of these calls.
  void exchange_halos(float* padded, cudaStream_t stream) {
    CUCO_CHECK(ncclGroupStart());
    CUCO_CHECK(ncclSend(padded + halo, halo, ncclFloat, above, comm, stream));
    CUCO_CHECK(ncclRecv(padded + halo + slab, halo, ncclFloat, below, comm, stream));
    CUCO_CHECK(ncclSend(padded + slab, halo, ncclFloat, below, comm, stream));
    CUCO_CHECK(ncclRecv(padded, halo, ncclFloat, above, comm, stream));
    CUCO_CHECK(ncclGroupEnd());
  }

  State& s;
  const ncclComm_t comm;
  const int above, below;
  const size_t halo, slab;  // in values
};

CUCO_WORKLOAD(State, Schedule)
