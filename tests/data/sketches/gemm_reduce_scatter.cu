// Each rank multiplies its slice of the depth. The partial products are summed and split by rows.
#include "common.h"

struct State : Sketch {
  explicit State(cuco::Context& c)
      : Sketch(c),
        a(matrix(c, "a", ranks * rows)),
        b(matrix(c, "b", width)),
        partial(c.buffer(ranks * rows, row_bytes)),
        slots(c.buffer(ranks * rows, row_bytes)),
        out(output(c, "out", rows)) {}

  const float *a, *b;
  cuco::Buffer partial, slots, out;
};

cuco::Route to_slot(const State& s, int from, int to) {
  return {to * s.rows, from * s.rows, s.rows};
}

template <typename Gate>
__global__ void add_kernel(const float* slots, int first, int slot_size, int ranks, float* out,
                           Gate gate) {
  gate.wait(first + blockIdx.x, 1);
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int slot = 0; slot < ranks; ++slot) sum += slots[slot * slot_size + i];
  out[i] = sum;
}

void gemm(State& s, cuco::Rows rows, cudaStream_t stream) {
  multiply_rows(s, s.a, s.b, s.partial.row<float>(0), rows, stream);
}

template <typename Gate = cuco::Open>
void add_slots(State& s, cuco::Rows rows, cudaStream_t stream, Gate gate = {}) {
  add_kernel<<<rows.count, s.width, 0, stream>>>(s.slots.row<float>(rows.first), rows.first,
                                                 s.rows * s.width, s.ranks,
                                                 s.out.row<float>(rows.first), gate);
}

// EVOLVE-BLOCK-START schedule
struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    gemm(s, {0, s.ranks * s.rows}, stream);
    CUCO_CHECK(ncclReduceScatter(s.partial.data, s.out.data, s.rows * s.width, ncclFloat, ncclSum,
                                 comm, stream));
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
