// One layer of disaggregated inference: prefill ranks fill the KV caches of decode ranks.
//
// Each rank of the first half projects its prompt to keys and values in bf16, and sends both to
// its partner in the second half. With an odd number of ranks, the middle one is its own partner.
#include <cmath>

#include "cuco.h"
#include "cuco_projection.h"

using bf16 = __nv_bfloat16;

struct State {
  explicit State(cuco::Context& context)
      : rank(context.rank),
        ranks(context.ranks),
        sequence(context.shape("sequence")),
        hidden(context.shape("hidden")),
        kv_width(context.shape("kv_width")),
        project(context, kv_width, hidden, sequence) {
    if (hidden % 8 != 0 || kv_width % 8 != 0) {
      throw std::invalid_argument("hidden and kv_width must be multiples of 8");
    }
    if (prefills(rank)) declare_inputs(context);
    k = context.buffer(sequence, kv_width * sizeof(bf16));
    v = context.buffer(sequence, kv_width * sizeof(bf16));
    k_cache = cache(context, "k_cache");
    v_cache = cache(context, "v_cache");
    prepare_gemm(0);
  }

  void declare_inputs(cuco::Context& context) {
    const cuco::Fill weights = cuco::normal(1 / std::sqrt(hidden));
    x = context.input<bf16>("x", size_t(sequence) * hidden, cuco::normal(1));
    w_k = context.input<bf16>("w_k", size_t(kv_width) * hidden, weights);
    w_v = context.input<bf16>("w_v", size_t(kv_width) * hidden, weights);
  }

  // An exchange's buffers exist on every rank, but only a decode rank's cache is an output.
  cuco::Buffer cache(cuco::Context& context, const char* name) const {
    if (!decodes(rank)) return context.buffer(k.rows, k.row_bytes);
    bf16* data = context.output<bf16>(name, size_t(sequence) * kv_width);
    return {reinterpret_cast<char*>(data), k.rows, k.row_bytes};
  }

  void prepare_gemm(int sms) {
    if (prefills(rank)) project.prepare(sms, x, w_k, k.row<bf16>(0));
  }

  bool prefills(int who) const { return who < (ranks + 1) / 2; }
  bool decodes(int who) const { return who >= ranks / 2; }

  int partner(int who) const {
    if (prefills(who) && decodes(who)) return who;
    return prefills(who) ? who + (ranks + 1) / 2 : who - (ranks + 1) / 2;
  }

  const int rank, ranks, sequence, hidden, kv_width;

  const bf16* x = nullptr;                    // [sequence][hidden]
  const bf16 *w_k = nullptr, *w_v = nullptr;  // [kv_width][hidden]
  cuco::Buffer k, v, k_cache, v_cache;        // a row for each token
  cuco::Projection project;
};

cuco::Route to_decode_rank(const State& s, int from, int to) {
  return {0, 0, s.prefills(from) && to == s.partner(from) ? s.sequence : 0};
}

// EVOLVE-BLOCK-START kernels
void leave_sms(State& s, int count) { s.prepare_gemm(cuco::sms_leaving(count)); }

void project_k(State& s, cuco::Rows rows, cudaStream_t stream) {
  const bf16* x = s.x + size_t(rows.first) * s.hidden;
  s.project(x, s.w_k, s.k.row<bf16>(rows.first), rows.count, stream);
}

void project_v(State& s, cuco::Rows rows, cudaStream_t stream) {
  const bf16* x = s.x + size_t(rows.first) * s.hidden;
  s.project(x, s.w_v, s.v.row<bf16>(rows.first), rows.count, stream);
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
class Schedule {
 public:
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    if (s.prefills(s.rank)) {
      project_k(s, {0, s.sequence}, stream);
      project_v(s, {0, s.sequence}, stream);
    }
    CUCO_CHECK(ncclGroupStart());
    transfer(s.k, s.k_cache, stream);
    transfer(s.v, s.v_cache, stream);
    CUCO_CHECK(ncclGroupEnd());
  }

 private:
  void transfer(const cuco::Buffer& from, const cuco::Buffer& to, cudaStream_t stream) {
    const int partner = s.partner(s.rank);
    if (partner == s.rank) {
      CUCO_CHECK(cudaMemcpyAsync(to.data, from.data, to.bytes(), cudaMemcpyDeviceToDevice, stream));
    } else if (s.prefills(s.rank)) {
      CUCO_CHECK(ncclSend(from.data, from.bytes(), ncclChar, partner, comm, stream));
    } else {
      CUCO_CHECK(ncclRecv(to.data, to.bytes(), ncclChar, partner, comm, stream));
    }
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
