// Each rank projects K and V, and fills the next rank's cache. K can travel while V is computed.
#include "common.h"

struct State : Sketch {
  explicit State(cuco::Context& c)
      : Sketch(c),
        x(matrix(c, "x", rows)),
        w_k(matrix(c, "w_k", width)),
        w_v(matrix(c, "w_v", width)),
        k(c.buffer(rows, row_bytes)),
        v(c.buffer(rows, row_bytes)),
        k_cache(output(c, "k_cache", rows)),
        v_cache(output(c, "v_cache", rows)) {}

  const float *x, *w_k, *w_v;
  cuco::Buffer k, v, k_cache, v_cache;
};

cuco::Route to_next(const State& s, int from, int to) {
  return {0, 0, to == (from + 1) % s.ranks ? s.rows : 0};
}

void project_k(State& s, cuco::Rows rows, cudaStream_t stream) {
  multiply_rows(s, s.x, s.w_k, s.k.row<float>(0), rows, stream);
}

void project_v(State& s, cuco::Rows rows, cudaStream_t stream) {
  multiply_rows(s, s.x, s.w_v, s.v.row<float>(0), rows, stream);
}

// EVOLVE-BLOCK-START schedule
struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    const int next = (s.rank + 1) % s.ranks, previous = (s.rank + s.ranks - 1) % s.ranks;
    project_k(s, {0, s.rows}, stream);
    project_v(s, {0, s.rows}, stream);
    CUCO_CHECK(ncclGroupStart());
    for (const auto& [from, to] : {std::pair(s.k, s.k_cache), std::pair(s.v, s.v_cache)}) {
      CUCO_CHECK(ncclSend(from.data, from.bytes(), ncclChar, next, comm, stream));
      CUCO_CHECK(ncclRecv(to.data, to.bytes(), ncclChar, previous, comm, stream));
    }
    CUCO_CHECK(ncclGroupEnd());
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
