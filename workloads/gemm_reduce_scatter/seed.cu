// The end of a tensor-parallel transformer block: a row-parallel GEMM, a reduce-scatter, the
// residual's addition and RMSNorm.
//
// Each rank multiplies its slice of the depth for all tokens, and rounds the products to bf16. It
// then gets every rank's products for its own share of the tokens, and finishes those.
#include <cmath>

#include "cuco.h"
#include "cuco_projection.h"

using bf16 = __nv_bfloat16;

constexpr int kMostHidden = 16384;  // a row must fit in one block's registers
constexpr float kEpsilon = 1e-5f;

struct State {
  explicit State(cuco::Context& context)
      : rank(context.rank),
        ranks(context.ranks),
        tokens(context.shape("tokens")),
        hidden(context.shape("hidden")),
        depth(context.shape("depth")),
        slot_rows((tokens + ranks - 1) / ranks),
        project(context, hidden, depth, tokens) {
    if (hidden % 8 != 0 || depth % 8 != 0 || hidden > kMostHidden) {
      throw std::invalid_argument("hidden and depth must be multiples of 8, and hidden <= 16384");
    }
    declare_tensors(context);
    partial = context.buffer(size_t(ranks) * slot_rows, hidden * sizeof(bf16));
    slots = context.buffer(partial.rows, partial.row_bytes);
    // ncclReduceScatter also sums the rows that pad the last shares.
    CUCO_CHECK(cudaMemsetAsync(partial.data, 0, partial.bytes(), nullptr));
    prepare_gemm(0);
  }

  void declare_tensors(cuco::Context& context) {
    const size_t own = size_t(share(rank).count) * hidden;
    const cuco::Fill weights = cuco::normal(1 / std::sqrt(float(ranks) * depth));
    x = context.input<bf16>("x", size_t(tokens) * depth, cuco::normal(1));
    w = context.input<bf16>("w", size_t(hidden) * depth, weights);
    if (own == 0) return;
    residual = context.input<bf16>("residual", own, cuco::normal(1));
    gain = context.input<bf16>("gain", hidden, cuco::uniform(0.75f, 1.25f));
    sum = context.output<bf16>("sum", own);
    normed = context.output<bf16>("normed", own);
  }

  void prepare_gemm(int sms) { project.prepare(sms, x, w, partial.row<bf16>(0)); }

  // The tokens that a rank finishes. The last ranks get fewer, or none, if they do not divide.
  cuco::Rows share(int owner) const {
    return {owner * slot_rows, std::clamp(tokens - owner * slot_rows, 0, slot_rows)};
  }

  const int rank, ranks, tokens, hidden, depth, slot_rows;

  const bf16* x;                   // [tokens][depth]
  const bf16* w;                   // [hidden][depth]
  const bf16* residual = nullptr;  // [this rank's tokens][hidden]
  const bf16* gain = nullptr;      // [hidden]
  bf16* sum = nullptr;             // the next residual
  bf16* normed = nullptr;

  cuco::Buffer partial;  // this rank's products, for all tokens
  cuco::Buffer slots;    // slot r: rank r's products, for this rank's tokens
  cuco::Projection project;
};

cuco::Route to_slot(const State& s, int from, int to) {
  const cuco::Rows rows = s.share(to);
  return {rows.first, from * s.slot_rows, rows.count};
}

// EVOLVE-BLOCK-START kernels
constexpr int kNormThreads = 512;  // cuco: tune 128 256 512 1024
constexpr int kWarp = 32;
constexpr int kVector = 8;                                          // values in one 16-byte access
constexpr int kMostVectors = kMostHidden / kVector / kNormThreads;  // for each thread

struct alignas(16) Bf16Vector {
  bf16 at[kVector];
};

// What the norm reads and writes, each from its first row.
struct Norm {
  const bf16 *slots, *residual, *gain;
  bf16 *sum, *normed;
  size_t slot_size;
  int slot_count, hidden;
};

__device__ Bf16Vector load(const bf16* from) { return *reinterpret_cast<const Bf16Vector*>(from); }

__device__ void store(bf16* to, Bf16Vector value) { *reinterpret_cast<Bf16Vector*>(to) = value; }

// The residual and every slot, added in float and rounded once.
__device__ Bf16Vector add_slots(const Norm& norm, size_t offset) {
  Bf16Vector values = load(norm.residual + offset);
  float totals[kVector];
  for (int i = 0; i < kVector; ++i) totals[i] = float(values.at[i]);
  for (int slot = 0; slot < norm.slot_count; ++slot) {
    values = load(norm.slots + slot * norm.slot_size + offset);
    for (int i = 0; i < kVector; ++i) totals[i] += float(values.at[i]);
  }
  for (int i = 0; i < kVector; ++i) values.at[i] = bf16(totals[i]);
  return values;
}

__device__ float block_total(float value) {
  __shared__ float of_warp[kNormThreads / kWarp];
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0u, value, lanes);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < blockDim.x / kWarp; ++warp) total += of_warp[warp];
  return total;
}

// A block for each row, which stays in registers until its mean square is known.
template <typename Gate>
__global__ void __launch_bounds__(kNormThreads) norm_kernel(Norm norm, int first, Gate gate) {
  gate.wait(first + blockIdx.x, 1);
  const size_t row = size_t(first + blockIdx.x) * norm.hidden;
  Bf16Vector kept[kMostVectors];
  float squares = 0;
#pragma unroll
  for (int turn = 0; turn < kMostVectors; ++turn) {
    const int column = (turn * blockDim.x + threadIdx.x) * kVector;
    if (column >= norm.hidden) break;
    kept[turn] = add_slots(norm, row + column);
    for (const bf16 value : kept[turn].at) squares += float(value) * float(value);
  }

  const float scale = rsqrtf(block_total(squares) / norm.hidden + kEpsilon);
#pragma unroll
  for (int turn = 0; turn < kMostVectors; ++turn) {
    const int column = (turn * blockDim.x + threadIdx.x) * kVector;
    if (column >= norm.hidden) break;
    Bf16Vector values = load(norm.gain + column);
    for (int i = 0; i < kVector; ++i) {
      values.at[i] = bf16(float(kept[turn].at[i]) * scale * float(values.at[i]));
    }
    store(norm.sum + row + column, kept[turn]);
    store(norm.normed + row + column, values);
  }
}

template <typename Gate>
void launch_norm(State& s, cuco::Rows rows, int slot_count, cudaStream_t stream, Gate gate) {
  const size_t slot_size = size_t(s.slot_rows) * s.hidden;
  const Norm norm{s.slots.row<bf16>(0), s.residual, s.gain, s.sum, s.normed, slot_size,
                  slot_count,           s.hidden};
  const int threads = std::min(kNormThreads, (s.hidden / kVector + kWarp - 1) / kWarp * kWarp);
  norm_kernel<<<rows.count, threads, 0, stream>>>(norm, rows.first, gate);
}

void leave_sms(State& s, int count) { s.prepare_gemm(cuco::sms_leaving(count)); }

void multiply(State& s, cuco::Rows rows, cudaStream_t stream) {
  const bf16* x = s.x + size_t(rows.first) * s.depth;
  s.project(x, s.w, s.partial.row<bf16>(rows.first), rows.count, stream);
}

template <typename Gate = cuco::Open>
void add_and_norm(State& s, cuco::Rows rows, cudaStream_t stream, Gate gate = {}) {
  launch_norm(s, rows, s.ranks, stream, gate);
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
class Schedule {
 public:
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  // NCCL adds the ranks' products itself, so the norm has only one slot to read.
  void step(cudaStream_t stream) {
    multiply(s, {0, s.tokens}, stream);
    CUCO_CHECK(ncclReduceScatter(s.partial.data, s.slots.data, size_t(s.slot_rows) * s.hidden,
                                 ncclBfloat16, ncclSum, comm, stream));
    const int rows = s.share(s.rank).count;
    if (rows > 0) launch_norm(s, {0, rows}, 1, stream, cuco::Open{});
  }

 private:
  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
