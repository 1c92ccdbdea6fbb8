// Each rank multiplies its rows, and every rank gets all of them.
#include "common.h"

struct State : Sketch {
  explicit State(cuco::Context& c)
      : Sketch(c),
        a(matrix(c, "a", rows)),
        b(matrix(c, "b", width)),
        product(c.buffer(rows, row_bytes)),
        gathered(output(c, "gathered", ranks * rows)) {}

  const float *a, *b;
  cuco::Buffer product, gathered;
};

cuco::Route to_own_block(const State& s, int from, int) { return {0, from * s.rows, s.rows}; }

void gemm(State& s, cuco::Rows rows, cudaStream_t stream) {
  multiply_rows(s, s.a, s.b, s.product.row<float>(0), rows, stream);
}

// EVOLVE-BLOCK-START schedule
struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    gemm(s, {0, s.rows}, stream);
    CUCO_CHECK(
        ncclAllGather(s.product.data, s.gathered.data, s.product.bytes(), ncclChar, comm, stream));
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
