// A DeepSeek-V3 mixture-of-experts layer with one or more experts on each rank.
//
// Each token picks `top_k` experts. The picks are sorted by expert, and their tokens quantised to
// int8 and dispatched. An expert is a SwiGLU network in bf16. Its results return to their tokens,
// are scaled by the router's affinity, and summed. Routing is an input, so how many rows go where
// is known only once the counts have been exchanged.
#include <cmath>

#include "cuco.h"
#include "cuco_projection.h"

using bf16 = __nv_bfloat16;

constexpr int kScaleBlock = 128;  // values that share one int8 scale

struct State {
  explicit State(cuco::Context& context)
      : rank(context.rank),
        ranks(context.ranks),
        tokens(context.shape("tokens")),
        hidden(context.shape("hidden")),
        intermediate(context.shape("intermediate")),
        experts(context.shape("experts")),
        top_k(context.shape("top_k")),
        picks(tokens * top_k),
        live_experts(std::max(1, ranks - int(context.shape("idle"))) * experts),
        project_up(context, 2 * intermediate, hidden, ranks * tokens),
        project_down(context, hidden, intermediate, ranks * tokens) {
    if (hidden % kScaleBlock != 0 || intermediate % 8 != 0) {
      throw std::invalid_argument("hidden must be a multiple of 128, and intermediate of 8");
    }
    if (top_k < 1 || top_k > live_experts) {
      throw std::invalid_argument(
          "top_k must be from 1 to the number of experts on ranks not idle");
    }
    declare_tensors(context);
    allocate_buffers(context);
    CUCO_CHECK(cudaMallocHost(&host_counts, counts.bytes()));
    prepare_gemms(0);
  }

  ~State() { cudaFreeHost(host_counts); }

  void prepare_gemms(int sms) {
    project_up.prepare(sms, expert_input, w_gate_up, gate_up);
    project_down.prepare(sms, activated, w_down, results.row<bf16>(0));
  }

  void declare_tensors(cuco::Context& context) {
    std::vector<float> popularity(live_experts, 1);
    std::fill_n(popularity.begin(), experts, context.shape("skew"));
    const size_t matrix = size_t(experts) * hidden * intermediate;
    x = context.input<bf16>("x", size_t(tokens) * hidden, cuco::normal(1));
    expert = context.input<int>("expert", picks, cuco::choice(popularity));
    affinity = context.input<float>("affinity", picks, cuco::uniform(0.5f, 1));
    w_gate_up = context.input<bf16>("w_gate_up", 2 * matrix, cuco::normal(1 / std::sqrt(hidden)));
    w_down = context.input<bf16>("w_down", matrix, cuco::normal(1 / std::sqrt(intermediate)));
    y = context.output<bf16>("y", size_t(tokens) * hidden);
  }

  void allocate_buffers(cuco::Context& context) {
    // Every token may choose only this rank's experts.
    const size_t capacity = size_t(ranks) * tokens * std::min(top_k, experts);
    const size_t packed_bytes = (hidden + hidden / kScaleBlock * sizeof(float) + 15) / 16 * 16;
    counts = context.buffer(ranks, ranks * experts * sizeof(int));
    outgoing = context.buffer(picks, packed_bytes);
    incoming = context.buffer(capacity, packed_bytes);
    results = context.buffer(capacity, hidden * sizeof(bf16));
    returned = context.buffer(picks, hidden * sizeof(bf16));
    order = context.scratch<int>(picks);
    expert_input = context.scratch<bf16>(capacity * hidden);
    gate_up = context.scratch<bf16>(capacity * 2 * intermediate);
    activated = context.scratch<bf16>(capacity * intermediate);
    if (top_k == 1) return;
    distinct = context.scratch<int>(picks);
    row_of = context.scratch<int>(picks);
    held = context.scratch<bf16>(size_t(picks) * hidden);
  }

  int count(int from, int to, int expert) const {
    return host_counts[(from * ranks + to) * experts + expert];
  }

  int count(int from, int to) const {
    int rows = 0;
    for (int expert = 0; expert < experts; ++expert) rows += count(from, to, expert);
    return rows;
  }

  const int rank, ranks, tokens, hidden, intermediate;
  const int experts, top_k, picks;  // of each rank, token and rank
  const int live_experts;           // on all ranks but the idle ones, which come last

  const bf16* x;          // [tokens][hidden]
  const int* expert;      // [tokens][top_k], as drawn: a token's may repeat
  const float* affinity;  // [tokens][top_k]
  const bf16* w_gate_up;  // [experts][2 * intermediate][hidden]
  const bf16* w_down;     // [experts][hidden][intermediate]
  bf16* y;                // [tokens][hidden]

  // Only where top_k > 1.
  int* distinct = nullptr;  // `expert` without repeats
  int* row_of = nullptr;    // the inverse of `order`
  bf16* held = nullptr;     // rows of `returned` that wait for the rest
  int rows_held = 0;

  cuco::Buffer counts;              // row r: how many tokens rank r sends to each expert
  cuco::Buffer outgoing, incoming;  // a row: `hidden` int8 values, then their scales
  cuco::Buffer results, returned;
  int* order;  // the pick in each row of `outgoing` and `returned`
  int* host_counts;
  bf16 *expert_input, *gate_up, *activated;
  cuco::Projection project_up, project_down;
};

cuco::Route counts_route(const State&, int from, int) { return {from, from, 1}; }

cuco::Route dispatch_route(const State& s, int from, int to) {
  cuco::Route route{0, 0, s.count(from, to)};
  for (int earlier = 0; earlier < to; ++earlier) route.source += s.count(from, earlier);
  for (int earlier = 0; earlier < from; ++earlier) route.target += s.count(earlier, to);
  return route;
}

// EVOLVE-BLOCK-START kernels
constexpr int kSortThreads = 256;
constexpr int kRowThreads = 128;
constexpr int kVector = 8;  // values in one 16-byte access
constexpr int kBatch = 4;   // loads that a thread has under way

struct alignas(16) Bf16Vector {
  bf16 at[kVector];
};

struct alignas(8) Int8Vector {
  int8_t at[kVector];
};

// Row-wise kernels have a block for each row. A thread fetches a batch of vectors before it uses
// any.
template <typename Fetch, typename Use>
__device__ void for_each_vector(int columns, Fetch fetch, Use use) {
  constexpr int kStride = kRowThreads * kVector;
  for (int first = threadIdx.x * kVector; first < columns; first += kBatch * kStride) {
    decltype(fetch(0)) batch[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * kStride < columns) batch[i] = fetch(first + i * kStride);
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * kStride < columns) use(first + i * kStride, batch[i]);
    }
  }
}

__device__ Bf16Vector load(const bf16* from) { return *reinterpret_cast<const Bf16Vector*>(from); }

__device__ void store(bf16* to, Bf16Vector value) { *reinterpret_cast<Bf16Vector*>(to) = value; }

// A pick that repeats one of its token's earlier ones moves on to the next free expert.
__global__ void separate_kernel(const int* drawn, int tokens, int top_k, int experts,
                                int* distinct) {
  const int token = blockIdx.x * kSortThreads + threadIdx.x;
  if (token >= tokens) return;
  const int first = token * top_k;
  for (int pick = first; pick < first + top_k; ++pick) {
    int expert = drawn[pick];
    for (int earlier = first; earlier < pick;) {
      if (distinct[earlier++] == expert) expert = (expert + 1) % experts, earlier = first;
    }
    distinct[pick] = expert;
  }
}

// A stable counting sort: one block for each expert, and a run of picks for each thread.
__global__ void sort_kernel(const int* expert, int picks, int* order, int* row_of, int* counts) {
  __shared__ int chosen_by[kSortThreads];
  __shared__ int first_row;
  const int own = blockIdx.x;
  const int run = (picks + kSortThreads - 1) / kSortThreads;
  const int begin = threadIdx.x * run;
  const int end = min(picks, begin + run);
  if (threadIdx.x == 0) first_row = 0;
  __syncthreads();

  int chosen = 0, earlier = 0;
  for (int pick = begin; pick < end; ++pick) {
    chosen += expert[pick] == own;
    earlier += expert[pick] < own;
  }
  chosen_by[threadIdx.x] = chosen;
  atomicAdd(&first_row, earlier);
  __syncthreads();

  int row = first_row;
  for (int thread = 0; thread < threadIdx.x; ++thread) row += chosen_by[thread];
  for (int pick = begin; pick < end; ++pick) {
    if (expert[pick] != own) continue;
    if (row_of) row_of[pick] = row;
    order[row++] = pick;
  }
  if (threadIdx.x == kSortThreads - 1) counts[own] = row - first_row;
}

// Half a warp covers one block of values and agrees on its scale.
__device__ void quantise_vector(Bf16Vector values, int column, int hidden, char* row) {
  float largest = 1e-30f;
  for (int i = 0; i < kVector; ++i) largest = fmaxf(largest, fabsf(float(values.at[i])));
  const unsigned half_warp = 0xffffu << (threadIdx.x & 16);
  for (int lanes = 8; lanes > 0; lanes /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(half_warp, largest, lanes));
  }

  const float inverse = 127 / largest;
  Int8Vector quantised;
  for (int i = 0; i < kVector; ++i) quantised.at[i] = __float2int_rn(float(values.at[i]) * inverse);
  *reinterpret_cast<Int8Vector*>(row + column) = quantised;
  if (column % kScaleBlock == 0) {
    reinterpret_cast<float*>(row + hidden)[column / kScaleBlock] = largest / 127;
  }
}

__global__ void quantise_kernel(const bf16* x, const int* order, int top_k, int hidden,
                                char* packed, size_t row_bytes) {
  if (threadIdx.x * kVector >= hidden) return;
  const bf16* token = x + size_t(order[blockIdx.x] / top_k) * hidden;
  char* row = packed + blockIdx.x * row_bytes;
  const auto fetch = [&](int column) { return load(token + column); };
  for_each_vector(hidden, fetch, [&](int column, Bf16Vector values) {
    quantise_vector(values, column, hidden, row);
  });
}

__global__ void dequantise_kernel(const char* packed, size_t row_bytes, int hidden, bf16* out) {
  struct Scaled {
    Int8Vector quantised;
    float scale;
  };
  const char* row = packed + blockIdx.x * row_bytes;
  const auto fetch = [&](int column) {
    return Scaled{*reinterpret_cast<const Int8Vector*>(row + column),
                  reinterpret_cast<const float*>(row + hidden)[column / kScaleBlock]};
  };
  for_each_vector(hidden, fetch, [&](int column, Scaled in) {
    Bf16Vector values;
    for (int i = 0; i < kVector; ++i) values.at[i] = bf16(in.quantised.at[i] * in.scale);
    store(out + size_t(blockIdx.x) * hidden + column, values);
  });
}

__global__ void swiglu_kernel(const bf16* gate_up, int intermediate, bf16* out) {
  const bf16* row = gate_up + size_t(blockIdx.x) * 2 * intermediate;
  for (int column = threadIdx.x * kVector; column < intermediate; column += kRowThreads * kVector) {
    const Bf16Vector gate = load(row + column), up = load(row + intermediate + column);
    Bf16Vector values;
    for (int i = 0; i < kVector; ++i) {
      const float g = float(gate.at[i]);
      values.at[i] = bf16(__fdividef(g, 1 + __expf(-g)) * float(up.at[i]));
    }
    store(out + size_t(blockIdx.x) * intermediate + column, values);
  }
}

// With one pick for each token, a row needs no other.
template <typename Gate>
__global__ void unsort_kernel(const bf16* returned, int first, Gate gate, const int* order,
                              const float* affinity, int hidden, bf16* y) {
  const int row = first + blockIdx.x;
  gate.wait(row, 1);
  if (threadIdx.x * kVector >= hidden) return;
  const int token = order[row];
  const float weight = affinity[token];
  const auto fetch = [&](int column) { return load(returned + size_t(row) * hidden + column); };
  for_each_vector(hidden, fetch, [&](int column, Bf16Vector values) {
    for (int i = 0; i < kVector; ++i) values.at[i] = bf16(float(values.at[i]) * weight);
    store(y + size_t(token) * hidden + column, values);
  });
}

template <typename Gate>
__global__ void hold_kernel(const bf16* returned, int first, Gate gate, int hidden, bf16* held) {
  const size_t start = size_t(first + blockIdx.x) * hidden;
  gate.wait(first + blockIdx.x, 1);
  const auto fetch = [&](int column) { return load(returned + start + column); };
  for_each_vector(hidden, fetch,
                  [&](int column, Bf16Vector values) { store(held + start + column, values); });
}

// A block for each token, which adds its results in the order of its picks. Those in `fresh` are in
// `returned`, and the others are held.
template <typename Gate>
__global__ void sum_kernel(const bf16* returned, cuco::Rows fresh, Gate gate, const bf16* held,
                           const int* row_of, int top_k, const float* affinity, int hidden,
                           bf16* y) {
  const auto is_fresh = [&](int row) { return unsigned(row - fresh.first) < fresh.count; };
  const int first = blockIdx.x * top_k;
  for (int pick = first; pick < first + top_k; ++pick) {
    if (is_fresh(row_of[pick])) gate.wait(row_of[pick], 1);
  }
  for (int column = threadIdx.x * kVector; column < hidden; column += kRowThreads * kVector) {
    float sums[kVector] = {};
#pragma unroll 2
    for (int pick = first; pick < first + top_k; ++pick) {
      const int row = row_of[pick];
      const Bf16Vector result =
          load((is_fresh(row) ? returned : held) + size_t(row) * hidden + column);
      for (int i = 0; i < kVector; ++i) sums[i] += float(result.at[i]) * affinity[pick];
    }
    Bf16Vector values;
    for (int i = 0; i < kVector; ++i) values.at[i] = bf16(sums[i]);
    store(y + size_t(blockIdx.x) * hidden + column, values);
  }
}

void leave_sms(State& s, int count) { s.prepare_gemms(cuco::sms_leaving(count)); }

void sort_tokens(State& s, cudaStream_t stream) {
  if (s.top_k > 1) {
    separate_kernel<<<(s.tokens + kSortThreads - 1) / kSortThreads, kSortThreads, 0, stream>>>(
        s.expert, s.tokens, s.top_k, s.live_experts, s.distinct);
  }
  sort_kernel<<<s.ranks * s.experts, kSortThreads, 0, stream>>>(
      s.top_k > 1 ? s.distinct : s.expert, s.picks, s.order, s.row_of, s.counts.row<int>(s.rank));
}

// NCCL and cuBLAS take their sizes from the host, so the host has to wait for these.
void read_counts(State& s, cudaStream_t stream) {
  CUCO_CHECK(cudaMemcpyAsync(s.host_counts, s.counts.data, s.counts.bytes(), cudaMemcpyDeviceToHost,
                             stream));
  CUCO_CHECK(cudaStreamSynchronize(stream));
}

void quantise(State& s, cuco::Rows rows, cudaStream_t stream) {
  quantise_kernel<<<rows.count, kRowThreads, 0, stream>>>(s.x, s.order + rows.first, s.top_k,
                                                          s.hidden, s.outgoing.row(rows.first),
                                                          s.outgoing.row_bytes);
}

// One expert's share of some rows of `incoming`, which is ordered by sender and then by expert.
std::vector<cuco::Rows> runs_of(const State& s, int expert, cuco::Rows rows) {
  std::vector<cuco::Rows> runs;
  for (int i = 0, edge = 0; i < s.ranks * s.experts; ++i) {
    const int first = std::max(edge, rows.first);
    edge += s.count(i / s.experts, s.rank, i % s.experts);
    const int count = std::min(edge, rows.first + rows.count) - first;
    if (i % s.experts != expert || count <= 0) continue;
    if (runs.empty() || runs.back().first + runs.back().count < first) runs.push_back({first, 0});
    runs.back().count += count;
  }
  return runs;
}

// The runs are gathered as they are dequantised, so that one pair of GEMMs serves all senders.
// Rows from `spare` on are free in the scratch arrays.
void run_one_expert(State& s, int expert, const std::vector<cuco::Rows>& runs, size_t spare,
                    cudaStream_t stream) {
  const size_t matrix = size_t(s.hidden) * s.intermediate;
  bf16* input = s.expert_input + spare * s.hidden;
  bf16* gate_up = s.gate_up + spare * 2 * s.intermediate;
  bf16* activated = s.activated + spare * s.intermediate;
  int count = 0;
  for (const cuco::Rows run : runs) {
    dequantise_kernel<<<run.count, kRowThreads, 0, stream>>>(s.incoming.row(run.first),
                                                             s.incoming.row_bytes, s.hidden,
                                                             input + size_t(count) * s.hidden);
    count += run.count;
  }
  s.project_up(input, s.w_gate_up + expert * 2 * matrix, gate_up, count, stream);
  swiglu_kernel<<<count, kRowThreads, 0, stream>>>(gate_up, s.intermediate, activated);
  const bf16* w_down = s.w_down + expert * matrix;
  if (runs.size() == 1) {
    s.project_down(activated, w_down, s.results.row<bf16>(runs[0].first), count, stream);
    return;
  }
  s.project_down(activated, w_down, input, count, stream);
  for (const cuco::Rows run : runs) {
    CUCO_CHECK(cudaMemcpyAsync(s.results.row(run.first), input, run.count * s.results.row_bytes,
                               cudaMemcpyDeviceToDevice, stream));
    input += size_t(run.count) * s.hidden;
  }
}

void run_expert(State& s, cuco::Rows rows, cudaStream_t stream) {
  for (int expert = 0; expert < s.experts; ++expert) {
    const std::vector<cuco::Rows> runs = runs_of(s, expert, rows);
    if (!runs.empty()) run_one_expert(s, expert, runs, rows.first, stream);
  }
}

// A token's results may come in different calls, so the call that brings a step's last rows sums
// them all. `returned` may point elsewhere by then, so earlier calls keep a copy.
template <typename Gate = cuco::Open>
void unsort(State& s, cuco::Rows rows, cudaStream_t stream, Gate gate = {}) {
  const bf16* returned = s.returned.row<bf16>(0);
  if (s.top_k == 1) {
    unsort_kernel<<<rows.count, kRowThreads, 0, stream>>>(returned, rows.first, gate, s.order,
                                                          s.affinity, s.hidden, s.y);
  } else if (s.rows_held + rows.count < s.picks) {
    hold_kernel<<<rows.count, kRowThreads, 0, stream>>>(returned, rows.first, gate, s.hidden,
                                                        s.held);
    s.rows_held += rows.count;
  } else {
    sum_kernel<<<s.tokens, kRowThreads, 0, stream>>>(returned, rows, gate, s.held, s.row_of,
                                                     s.top_k, s.affinity, s.hidden, s.y);
    s.rows_held = 0;
  }
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
class Schedule {
 public:
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    sort_tokens(s, stream);
    CUCO_CHECK(ncclAllGather(s.counts.row(s.rank), s.counts.data, s.ranks * s.experts, ncclInt32,
                             comm, stream));
    read_counts(s, stream);

    const cuco::Plan dispatch = cuco::Plan::of(s, s.rank, s.ranks, dispatch_route);
    quantise(s, {0, s.picks}, stream);
    all_to_all(dispatch, s.outgoing, s.incoming, stream);
    for (const cuco::Rows rows : dispatch.targets()) run_expert(s, rows, stream);
    all_to_all(dispatch.reversed(), s.results, s.returned, stream);
    unsort(s, {0, s.picks}, stream);
  }

 private:
  // Exact sizes, no padding. Rows that stay on this rank are a plain copy.
  void all_to_all(const cuco::Plan& plan, const cuco::Buffer& from, const cuco::Buffer& to,
                  cudaStream_t stream) {
    const cuco::Route own = plan.out[s.rank];
    CUCO_CHECK(cudaMemcpyAsync(to.row(own.target), from.row(own.source), own.count * to.row_bytes,
                               cudaMemcpyDeviceToDevice, stream));
    CUCO_CHECK(ncclGroupStart());
    for (int peer = 0; peer < s.ranks; ++peer) {
      if (peer == s.rank) continue;
      const cuco::Route out = plan.out[peer], in = plan.in[peer];
      CUCO_CHECK(
          ncclSend(from.row(out.source), out.count * from.row_bytes, ncclChar, peer, comm, stream));
      CUCO_CHECK(
          ncclRecv(to.row(in.target), in.count * to.row_bytes, ncclChar, peer, comm, stream));
    }
    CUCO_CHECK(ncclGroupEnd());
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
