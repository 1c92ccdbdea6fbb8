// A GEMM whose rows are split among the ranks, and an all-gather that gives every rank all of them.
//
// Each rank multiplies its rows by its weights in bf16, straight into its own block of the output.
#include <cmath>

#include "cuco.h"
#include "cuco_projection.h"

using bf16 = __nv_bfloat16;

struct State {
  explicit State(cuco::Context& context)
      : rank(context.rank),
        ranks(context.ranks),
        m(context.shape("m")),
        n(context.shape("n")),
        k(context.shape("k")),
        project(context, n, k, (m + ranks - 1) / ranks) {
    if (m < ranks || n % 8 != 0 || k % 8 != 0) {
      throw std::invalid_argument("m must give each rank a row, and n and k be multiples of 8");
    }
    a = context.input<bf16>("a", size_t(block(rank).count) * k, cuco::normal(1));
    b = context.input<bf16>("b", size_t(n) * k, cuco::normal(1 / std::sqrt(k)));
    bf16* output = context.output<bf16>("c", size_t(m) * n);
    c = {reinterpret_cast<char*>(output), size_t(m), n * sizeof(bf16)};
    prepare_gemm(0);
  }

  void prepare_gemm(int sms) { project.prepare(sms, a, b, c.row<bf16>(block(rank).first)); }

  // The rows of `c` that a rank computes. The first ranks take one more if m does not divide.
  cuco::Rows block(int owner) const {
    const int each = m / ranks, extra = m % ranks;
    return {owner * each + std::min(owner, extra), each + (owner < extra)};
  }

  const int rank, ranks, m, n, k;

  const bf16* a;   // [this rank's rows][k]
  const bf16* b;   // [n][k]
  cuco::Buffer c;  // [m][n]
  cuco::Projection project;
};

cuco::Route in_place(const State& s, int from, int) {
  const cuco::Rows rows = s.block(from);
  return {rows.first, rows.first, rows.count};
}

// EVOLVE-BLOCK-START kernels
void leave_sms(State& s, int count) { s.prepare_gemm(cuco::sms_leaving(count)); }

void multiply(State& s, cuco::Rows rows, cudaStream_t stream) {
  const bf16* a = s.a + size_t(rows.first - s.block(s.rank).first) * s.k;
  s.project(a, s.b, s.c.row<bf16>(rows.first), rows.count, stream);
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
class Schedule {
 public:
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    const cuco::Rows own = s.block(s.rank);
    multiply(s, own, stream);
    if (s.m % s.ranks == 0) {
      CUCO_CHECK(ncclAllGather(s.c.row(own.first), s.c.data, bytes(own), ncclChar, comm, stream));
    } else {
      gather_uneven_blocks(own, stream);
    }
  }

 private:
  void gather_uneven_blocks(cuco::Rows own, cudaStream_t stream) {
    CUCO_CHECK(ncclGroupStart());
    for (int peer = 0; peer < s.ranks; ++peer) {
      if (peer == s.rank) continue;
      const cuco::Rows theirs = s.block(peer);
      CUCO_CHECK(ncclSend(s.c.row(own.first), bytes(own), ncclChar, peer, comm, stream));
      CUCO_CHECK(ncclRecv(s.c.row(theirs.first), bytes(theirs), ncclChar, peer, comm, stream));
    }
    CUCO_CHECK(ncclGroupEnd());
  }

  size_t bytes(cuco::Rows rows) const { return rows.count * s.c.row_bytes; }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
