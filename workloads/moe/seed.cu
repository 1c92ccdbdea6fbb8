// A DeepSeek-V3 mixture-of-experts layer with one expert on each rank.
//
// Tokens are sorted by expert, quantised to int8 and dispatched. The expert is a SwiGLU network
// in bf16. Its results return to their tokens and are scaled by the router's affinity. Routing is
// an input, so how many rows go where is known only once the counts have been exchanged.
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
        project_up(context, 2 * intermediate, hidden, ranks * tokens),
        project_down(context, hidden, intermediate, ranks * tokens) {
    if (hidden % kScaleBlock != 0 || intermediate % 8 != 0) {
      throw std::invalid_argument("hidden must be a multiple of 128, and intermediate of 8");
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
    std::vector<float> popularity(ranks, 1);
    popularity[0] = context.shape("skew");
    for (int i = std::max(1, ranks - int(context.shape("idle"))); i < ranks; ++i) popularity[i] = 0;
    const size_t matrix = size_t(hidden) * intermediate;
    x = context.input<bf16>("x", size_t(tokens) * hidden, cuco::normal(1));
    expert = context.input<int>("expert", tokens, cuco::choice(popularity));
    affinity = context.input<float>("affinity", tokens, cuco::uniform(0.5f, 1));
    w_gate_up = context.input<bf16>("w_gate_up", 2 * matrix, cuco::normal(1 / std::sqrt(hidden)));
    w_down = context.input<bf16>("w_down", matrix, cuco::normal(1 / std::sqrt(intermediate)));
    y = context.output<bf16>("y", size_t(tokens) * hidden);
  }

  void allocate_buffers(cuco::Context& context) {
    const size_t capacity = size_t(ranks) * tokens;  // every token may choose this expert
    const size_t packed_bytes = (hidden + hidden / kScaleBlock * sizeof(float) + 15) / 16 * 16;
    counts = context.buffer(ranks, ranks * sizeof(int));
    outgoing = context.buffer(tokens, packed_bytes);
    incoming = context.buffer(capacity, packed_bytes);
    results = context.buffer(capacity, hidden * sizeof(bf16));
    returned = context.buffer(tokens, hidden * sizeof(bf16));
    order = context.scratch<int>(tokens);
    expert_input = context.scratch<bf16>(capacity * hidden);
    gate_up = context.scratch<bf16>(capacity * 2 * intermediate);
    activated = context.scratch<bf16>(capacity * intermediate);
  }

  int count(int from, int to) const { return host_counts[from * ranks + to]; }

  const int rank, ranks, tokens, hidden, intermediate;

  const bf16* x;          // [tokens][hidden]
  const int* expert;      // [tokens]
  const float* affinity;  // [tokens]
  const bf16* w_gate_up;  // [2 * intermediate][hidden]
  const bf16* w_down;     // [hidden][intermediate]
  bf16* y;                // [tokens][hidden]

  cuco::Buffer counts;              // row r: how many tokens rank r sends to each expert
  cuco::Buffer outgoing, incoming;  // a row: `hidden` int8 values, then their scales
  cuco::Buffer results, returned;
  int* order;  // the token in each row of `outgoing` and `returned`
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
constexpr int kVector = 8;  // values for each thread: one 16-byte access

struct alignas(16) Bf16Vector {
  bf16 at[kVector];
};

struct alignas(8) Int8Vector {
  int8_t at[kVector];
};

// Row-wise kernels take the row from blockIdx.x and a vector of columns from the rest.
dim3 row_grid(int rows, int columns) {
  return dim3(rows, (columns / kVector + kRowThreads - 1) / kRowThreads);
}

__device__ int first_column() { return (blockIdx.y * kRowThreads + threadIdx.x) * kVector; }

__device__ Bf16Vector load(const bf16* from) { return *reinterpret_cast<const Bf16Vector*>(from); }

__device__ void store(bf16* to, Bf16Vector value) { *reinterpret_cast<Bf16Vector*>(to) = value; }

// A stable counting sort: one block for each expert, and a run of tokens for each thread.
__global__ void sort_kernel(const int* expert, int tokens, int* order, int* counts) {
  __shared__ int chosen_by[kSortThreads];
  __shared__ int first_row;
  const int own = blockIdx.x;
  const int run = (tokens + kSortThreads - 1) / kSortThreads;
  const int begin = threadIdx.x * run;
  const int end = min(tokens, begin + run);
  if (threadIdx.x == 0) first_row = 0;
  __syncthreads();

  int chosen = 0, earlier = 0;
  for (int token = begin; token < end; ++token) {
    chosen += expert[token] == own;
    earlier += expert[token] < own;
  }
  chosen_by[threadIdx.x] = chosen;
  atomicAdd(&first_row, earlier);
  __syncthreads();

  int row = first_row;
  for (int thread = 0; thread < threadIdx.x; ++thread) row += chosen_by[thread];
  for (int token = begin; token < end; ++token) {
    if (expert[token] == own) order[row++] = token;
  }
  if (threadIdx.x == kSortThreads - 1) counts[own] = row - first_row;
}

// Half a warp covers one block of values and agrees on its scale.
__global__ void quantise_kernel(const bf16* x, const int* order, int hidden, char* packed,
                                size_t row_bytes) {
  const int column = first_column();
  if (column >= hidden) return;
  const Bf16Vector values = load(x + size_t(order[blockIdx.x]) * hidden + column);
  float largest = 1e-30f;
  for (int i = 0; i < kVector; ++i) largest = fmaxf(largest, fabsf(float(values.at[i])));
  const unsigned half_warp = 0xffffu << (threadIdx.x & 16);
  for (int lanes = 8; lanes > 0; lanes /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(half_warp, largest, lanes));
  }

  const float inverse = 127 / largest;
  Int8Vector quantised;
  for (int i = 0; i < kVector; ++i) quantised.at[i] = __float2int_rn(float(values.at[i]) * inverse);
  char* row = packed + blockIdx.x * row_bytes;
  *reinterpret_cast<Int8Vector*>(row + column) = quantised;
  if (column % kScaleBlock == 0) {
    reinterpret_cast<float*>(row + hidden)[column / kScaleBlock] = largest / 127;
  }
}

__global__ void dequantise_kernel(const char* packed, size_t row_bytes, int hidden, bf16* out) {
  const int column = first_column();
  if (column >= hidden) return;
  const char* row = packed + blockIdx.x * row_bytes;
  const Int8Vector quantised = *reinterpret_cast<const Int8Vector*>(row + column);
  const float scale = reinterpret_cast<const float*>(row + hidden)[column / kScaleBlock];
  Bf16Vector values;
  for (int i = 0; i < kVector; ++i) values.at[i] = bf16(quantised.at[i] * scale);
  store(out + size_t(blockIdx.x) * hidden + column, values);
}

__global__ void swiglu_kernel(const bf16* gate_up, int intermediate, bf16* out) {
  const int column = first_column();
  if (column >= intermediate) return;
  const bf16* row = gate_up + size_t(blockIdx.x) * 2 * intermediate;
  const Bf16Vector gate = load(row + column), up = load(row + intermediate + column);
  Bf16Vector values;
  for (int i = 0; i < kVector; ++i) {
    const float g = float(gate.at[i]);
    values.at[i] = bf16(__fdividef(g, 1 + __expf(-g)) * float(up.at[i]));
  }
  store(out + size_t(blockIdx.x) * intermediate + column, values);
}

__global__ void unsort_kernel(const bf16* returned, const int* order, const float* affinity,
                              int hidden, bf16* y) {
  const int column = first_column();
  if (column >= hidden) return;
  const int token = order[blockIdx.x];
  Bf16Vector values = load(returned + size_t(blockIdx.x) * hidden + column);
  for (int i = 0; i < kVector; ++i) values.at[i] = bf16(float(values.at[i]) * affinity[token]);
  store(y + size_t(token) * hidden + column, values);
}

void leave_sms(State& s, int count) { s.prepare_gemms(cuco::sms_leaving(count)); }

void sort_tokens(State& s, cudaStream_t stream) {
  sort_kernel<<<s.ranks, kSortThreads, 0, stream>>>(s.expert, s.tokens, s.order,
                                                    s.counts.row<int>(s.rank));
}

// NCCL and cuBLAS take their sizes from the host, so the host has to wait for these.
void read_counts(State& s, cudaStream_t stream) {
  CUCO_CHECK(cudaMemcpyAsync(s.host_counts, s.counts.data, s.counts.bytes(), cudaMemcpyDeviceToHost,
                             stream));
  CUCO_CHECK(cudaStreamSynchronize(stream));
}

void quantise(State& s, cuco::Rows rows, cudaStream_t stream) {
  quantise_kernel<<<row_grid(rows.count, s.hidden), kRowThreads, 0, stream>>>(
      s.x, s.order + rows.first, s.hidden, s.outgoing.row(rows.first), s.outgoing.row_bytes);
}

void run_expert(State& s, cuco::Rows rows, cudaStream_t stream) {
  bf16* input = s.expert_input + size_t(rows.first) * s.hidden;
  bf16* gate_up = s.gate_up + size_t(rows.first) * 2 * s.intermediate;
  bf16* activated = s.activated + size_t(rows.first) * s.intermediate;
  dequantise_kernel<<<row_grid(rows.count, s.hidden), kRowThreads, 0, stream>>>(
      s.incoming.row(rows.first), s.incoming.row_bytes, s.hidden, input);
  s.project_up(input, s.w_gate_up, gate_up, rows.count, stream);
  swiglu_kernel<<<row_grid(rows.count, s.intermediate), kRowThreads, 0, stream>>>(
      gate_up, s.intermediate, activated);
  s.project_down(activated, s.w_down, s.results.row<bf16>(rows.first), rows.count, stream);
}

void unsort(State& s, cuco::Rows rows, cudaStream_t stream) {
  unsort_kernel<<<row_grid(rows.count, s.hidden), kRowThreads, 0, stream>>>(
      s.returned.row<bf16>(rows.first), s.order + rows.first, s.affinity, s.hidden, s.y);
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
class Schedule {
 public:
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    sort_tokens(s, stream);
    CUCO_CHECK(
        ncclAllGather(s.counts.row(s.rank), s.counts.data, s.ranks, ncclInt32, comm, stream));
    read_counts(s, stream);

    const cuco::Plan dispatch = cuco::Plan::of(s, s.rank, s.ranks, dispatch_route);
    quantise(s, {0, s.tokens}, stream);
    all_to_all(dispatch, s.outgoing, s.incoming, stream);
    for (const cuco::Rows rows : dispatch.targets()) run_expert(s, rows, stream);
    all_to_all(dispatch.reversed(), s.results, s.returned, stream);
    unsort(s, {0, s.tokens}, stream);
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
