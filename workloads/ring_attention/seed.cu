// Non-causal multi-head attention with rotary positions, its sequence split over the ranks.
//
// Each rank packs its keys and values into a block, and the blocks go round a ring. A
// FlashAttention-2 kernel attends to one range of keys at a time, and carries the softmax from each
// to the next.
#include <cuda_pipeline.h>

#include <cmath>

#include "cuco.h"
#include "tensor_cores.h"

using bf16 = __nv_bfloat16;

constexpr int kQueryTile = 128;  // queries of one head for each block

struct State {
  explicit State(cuco::Context& context)
      : rank(context.rank),
        ranks(context.ranks),
        sequence(context.shape("sequence")),
        heads(context.shape("heads")),
        head_width(context.shape("head_width")),
        tokens(first_token(rank + 1) - first_token(rank)),
        queries(context.shape("queries") > 0 ? std::min<int>(context.shape("queries"), tokens)
                                             : tokens),
        query_tiles((queries + kQueryTile - 1) / kQueryTile) {
    if (head_width != 32 && head_width != 64) {
      throw std::invalid_argument("head_width must be 32 or 64");
    }
    if (heads < 1 || sequence < ranks) {
      throw std::invalid_argument("there must be a head, and a token for each rank");
    }
    const size_t width = size_t(heads) * head_width, padded = size_t(query_tiles) * kQueryTile;
    // Logits with a deviation of 4 leave a few keys with most of a query's weight, as in a model.
    q = context.input<bf16>("q", queries * width, cuco::normal(4));
    k = context.input<bf16>("k", tokens * width, cuco::normal(1));
    v = context.input<bf16>("v", tokens * width, cuco::normal(1));
    out = context.output<bf16>("out", queries * width);
    kv = context.buffer(sequence, 2 * width * sizeof(bf16));
    rotated_q = context.scratch<bf16>(queries * width);
    carried_means = context.scratch<__half>(padded * width);
    carried_weights = context.scratch<float>(padded * heads);
    tabulate_turns(context);
  }

  void tabulate_turns(cuco::Context& context) {
    std::vector<float2> table;
    for (int token = first_token(rank); token < first_token(rank + 1); ++token) {
      for (int column = 0; column < head_width; column += 2) {
        const double angle = token * std::pow(10000.0, -double(column) / head_width);
        table.push_back({float(std::cos(angle)), float(std::sin(angle))});
      }
    }
    turns = context.scratch<float2>(table.size());
    CUCO_CHECK(
        cudaMemcpy(turns, table.data(), table.size() * sizeof(float2), cudaMemcpyHostToDevice));
    CUCO_CHECK(cudaStreamSynchronize(nullptr));
  }

  int first_token(int of_rank) const { return long(sequence) * of_rank / ranks; }

  const int rank, ranks, sequence, heads, head_width;
  const int tokens, queries, query_tiles;  // of this rank, whose first tokens have the queries

  const bf16 *q, *k, *v;  // [queries or tokens][heads][head_width]
  bf16* out;              // as q

  cuco::Buffer kv;  // a row for each token of the sequence: [heads][key, value][head_width]
  float2* turns;    // cosine and sine: [tokens][head_width / 2]
  bf16* rotated_q;

  // The softmax over the rows of `kv` so far. A mean of values stays within their range, so it can
  // be a half, which has three more bits than the output.
  int rows_attended = 0;
  __half* carried_means;   // of the values, in the order in which threads hold them
  float* carried_weights;  // log2 of each query's total
};

cuco::Route block_route(const State& s, int from, int) {
  const int first = s.first_token(from);
  return {first, first, s.first_token(from + 1) - first};
}

// EVOLVE-BLOCK-START kernels
constexpr int kKeyTile = 64;  // cuco: tune 32 64
// For each thread. Two blocks at 248 fill an SM; at 216 a small kernel that sends fits beside them,
// and at 168 a third block does.
constexpr int kRegisters = 248;  // cuco: tune 168 216 248
// A warp's tiles of 16 queries, which share each fragment of K and V that it loads.
constexpr int kWarpTiles = 2;
constexpr int kAttendThreads = kQueryTile / (16 * kWarpTiles) * 32;
constexpr int kRotateThreads = 256;
constexpr int kVector = 8;  // values in one 16-byte access

template <typename Pair>
struct alignas(16) Vector {
  Pair at[kVector / 2];
};

using Bf16Vector = Vector<__nv_bfloat162>;

// One thread for each vector of `x`. With `values` it packs rows of `kv`.
template <int kWidth>
__global__ void rotate_kernel(const bf16* x, const bf16* values, const float2* turns, int tokens,
                              int heads, bf16* to) {
  constexpr int kVectors = kWidth / kVector;
  const unsigned index = blockIdx.x * kRotateThreads + threadIdx.x;
  const unsigned head = index / kVectors, part = index % kVectors, token = head / heads;
  if (token >= tokens) return;
  Bf16Vector rotated = reinterpret_cast<const Bf16Vector*>(x)[index];
  const auto turn = reinterpret_cast<const Vector<float2>*>(turns)[token * kVectors + part];
  Bf16Vector* place = reinterpret_cast<Bf16Vector*>(to) + index;
  if (values) {
    place += size_t(head) * kVectors;
    place[kVectors] = reinterpret_cast<const Bf16Vector*>(values)[index];
  }
  for (int i = 0; i < kVector / 2; ++i) {
    const float2 pair = __bfloat1622float2(rotated.at[i]), by = turn.at[i];
    rotated.at[i] =
        __floats2bfloat162_rn(pair.x * by.x - pair.y * by.y, pair.x * by.y + pair.y * by.x);
  }
  *place = rotated;
}

struct Attention {
  const bf16 *q, *kv;
  bf16* out;
  __half* carried_means;
  float* carried_weights;
  int queries, heads;
  cuco::Rows keys;
  bool is_first, is_last;
};

// Eight rows that ldmatrix reads together fall in different banks, thanks to the padding.
template <int kWidth>
struct alignas(16) KeyTile {
  bf16 rows[kKeyTile][2 * kWidth + kVector];  // the key, then the value

  // Rows past `count` repeat the last, so that they are finite.
  __device__ __forceinline__ void start_copy(const Attention& job, int first, int count) {
    constexpr int kVectors = 2 * kWidth / kVector, kRowsAtOnce = kAttendThreads / kVectors;
    const int column = threadIdx.x % kVectors * kVector, stride = job.heads * 2 * kWidth;
    const bf16* from = job.kv + size_t(first) * stride + blockIdx.y * 2 * kWidth + column;
#pragma unroll
    for (int i = 0; i < kKeyTile / kRowsAtOnce; ++i) {
      const int row = i * kRowsAtOnce + threadIdx.x / kVectors;
      __pipeline_memcpy_async(&rows[row][column], from + min(row, count - 1) * stride, 16);
    }
    __pipeline_commit();
  }
};

// One thread's registers for 16 queries. It has a part of two of them, 8 apart: `half` 0 and 1.
template <int kWidth>
struct QueryTile {
  // From a dot product to a logit in base 2: log2(e) / sqrt(width).
  static constexpr float kScale = kWidth == 64 ? 0.18033688f : 0.25503486f;

  uint32_t q[kWidth / 16][4];
  float sums[kWidth / 8][4];  // of weighted values
  float top[2], total[2];     // weights are exp2(logit - top); four lanes share a total
  float scores[kKeyTile / 8][4];
  uint32_t weights[kKeyTile / 16][4];
  int number;  // among the tiles of its head

  __device__ __forceinline__ int query(int half) const {
    return number * 16 + half * 8 + threadIdx.x % 32 / 4;
  }

  __device__ __forceinline__ size_t offset(const Attention& job, int query) const {
    return (size_t(query) * job.heads + blockIdx.y) * kWidth + threadIdx.x % 4 * 2;
  }

  __device__ __forceinline__ size_t slot() const {
    return blockIdx.y * gridDim.x * (kQueryTile / 16) + number;
  }

  __device__ __forceinline__ Vector<__half2>& carried_mean(const Attention& job, int part) const {
    const size_t index = (slot() * (kWidth / 16) + part) * 32 + threadIdx.x % 32;
    return reinterpret_cast<Vector<__half2>*>(job.carried_means)[index];
  }

  __device__ __forceinline__ float& carried_weight(const Attention& job, int half) const {
    return job.carried_weights[slot() * 16 + query(half) % 16];
  }

  __device__ __forceinline__ void begin(const Attention& job, int tile) {
    number = tile;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const bf16* row = job.q + offset(job, min(query(half), job.queries - 1));
#pragma unroll
      for (int i = 0; i < kWidth / 8; ++i) {
        q[i / 2][i % 2 * 2 + half] = *reinterpret_cast<const uint32_t*>(row + i * 8);
      }
      top[half] = job.is_first ? -INFINITY : carried_weight(job, half);
      total[half] = job.is_first ? 0 : 0.25f;
    }
#pragma unroll
    for (int part = 0; part < kWidth / 16; ++part) {
      const auto mean = job.is_first ? Vector<__half2>{} : carried_mean(job, part);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float2 pair = __half22float2(mean.at[i]);
        sums[part * 2 + i / 2][i % 2 * 2] = pair.x;
        sums[part * 2 + i / 2][i % 2 * 2 + 1] = pair.y;
      }
    }
  }

  __device__ __forceinline__ void ignore_keys_from(int count) {
#pragma unroll
    for (int i = 0; i < kKeyTile / 2; ++i) {
      if (i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2 >= count) scores[i / 4][i % 4] = -INFINITY;
    }
  }

  // The online softmax. A product's result is laid out as the next one's left operand.
  __device__ __forceinline__ void weigh(int half) {
    const int left = 2 * half, right = left + 1;
    float best = -INFINITY;
#pragma unroll
    for (auto& score : scores) best = fmaxf(best, fmaxf(score[left], score[right]));
    best = fmaxf(best, __shfl_xor_sync(~0u, best, 1));
    best = fmaxf(best, __shfl_xor_sync(~0u, best, 2));
    best = fmaxf(best * kScale, top[half]);
    const float shrink = fast_exp2(top[half] - best);
    top[half] = best;
    total[half] *= shrink;
#pragma unroll
    for (auto& sum : sums) sum[left] *= shrink, sum[right] *= shrink;
#pragma unroll
    for (int i = 0; i < kKeyTile / 8; ++i) {
      const float a = fast_exp2(scores[i][left] * kScale - best);
      const float b = fast_exp2(scores[i][right] * kScale - best);
      total[half] += a + b;
      weights[i / 2][i % 2 * 2 + half] = pack_bf16(a, b);
    }
  }

  __device__ __forceinline__ void normalise(int half) {
    total[half] += __shfl_xor_sync(~0u, total[half], 1);
    total[half] += __shfl_xor_sync(~0u, total[half], 2);
    const float inverse = __fdividef(1, total[half]);
#pragma unroll
    for (auto& sum : sums) sum[2 * half] *= inverse, sum[2 * half + 1] *= inverse;
  }

  __device__ __forceinline__ void carry(const Attention& job) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (threadIdx.x % 4 == 0) carried_weight(job, half) = top[half] + __log2f(total[half]);
    }
#pragma unroll
    for (int part = 0; part < kWidth / 16; ++part) {
      Vector<__half2> mean;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto& sum = sums[part * 2 + i / 2];
        mean.at[i] = __floats2half2_rn(sum[i % 2 * 2], sum[i % 2 * 2 + 1]);
      }
      carried_mean(job, part) = mean;
    }
  }

  __device__ __forceinline__ void write_out(const Attention& job, int half) const {
    if (query(half) >= job.queries) return;
    uint32_t* row = reinterpret_cast<uint32_t*>(job.out + offset(job, query(half)));
#pragma unroll
    for (int i = 0; i < kWidth / 8; ++i) {
      row[i * 4] = pack_bf16(sums[i][2 * half], sums[i][2 * half + 1]);
    }
  }

  __device__ __forceinline__ void end(const Attention& job) {
    if (number * 16 >= job.queries) return;
    normalise(0), normalise(1);
    if (!job.is_last) return carry(job);
    write_out(job, 0), write_out(job, 1);
  }
};

template <int kWidth>
__device__ __forceinline__ void score_keys(QueryTile<kWidth> (&own)[kWarpTiles],
                                           const KeyTile<kWidth>& keys) {
  const int lane = threadIdx.x % 32, row = lane / 16 * 8 + lane % 8, column = lane / 8 % 2 * 8;
#pragma unroll
  for (auto& tile : own) {
#pragma unroll
    for (auto& score : tile.scores) score[0] = score[1] = score[2] = score[3] = 0;
  }
#pragma unroll
  for (int depth = 0; depth < kWidth / 16; ++depth) {
#pragma unroll
    for (int group = 0; group < kKeyTile / 16; ++group) {
      uint32_t k[4];
      load_squares(k, &keys.rows[group * 16 + row][depth * 16 + column]);
#pragma unroll
      for (auto& tile : own) {
        multiply_add(tile.scores[2 * group], tile.q[depth], k[0], k[1]);
        multiply_add(tile.scores[2 * group + 1], tile.q[depth], k[2], k[3]);
      }
    }
  }
}

template <int kWidth>
__device__ __forceinline__ void add_values(QueryTile<kWidth> (&own)[kWarpTiles],
                                           const KeyTile<kWidth>& keys) {
  const int lane = threadIdx.x % 32, row = lane % 16, column = kWidth + lane / 16 * 8;
#pragma unroll
  for (int group = 0; group < kKeyTile / 16; ++group) {
#pragma unroll
    for (int part = 0; part < kWidth / 16; ++part) {
      uint32_t v[4];
      load_squares_transposed(v, &keys.rows[group * 16 + row][part * 16 + column]);
#pragma unroll
      for (auto& tile : own) {
        multiply_add(tile.sums[2 * part], tile.weights[group], v[0], v[1]);
        multiply_add(tile.sums[2 * part + 1], tile.weights[group], v[2], v[3]);
      }
    }
  }
}

// blockIdx.y is the head, so blocks that run together find its keys in the L2 cache.
template <int kWidth, typename Gate>
__global__ void __maxnreg__(kRegisters) attend_kernel(Attention job, Gate gate) {
  __shared__ KeyTile<kWidth> stages[2];
  const int end = job.keys.first + job.keys.count;
  const auto fetch = [&](int first, int stage) {
    const int count = min(kKeyTile, end - first);
    gate.wait(first, count);
    stages[stage].start_copy(job, first, count);
  };
  fetch(job.keys.first, 0);

  QueryTile<kWidth> own[kWarpTiles];
  const int warp = (blockIdx.x * kAttendThreads + threadIdx.x) / 32;
#pragma unroll
  for (int i = 0; i < kWarpTiles; ++i) own[i].begin(job, warp * kWarpTiles + i);

  for (int first = job.keys.first, stage = 0; first < end; first += kKeyTile, stage ^= 1) {
    __pipeline_wait_prior(0);
    __syncthreads();  // this stage is full, and every warp is done with the other
    if (first + kKeyTile < end) fetch(first + kKeyTile, stage ^ 1);
    if (own[0].number * 16 >= job.queries) continue;  // this warp only copies
    score_keys(own, stages[stage]);
    if (end - first < kKeyTile) {
#pragma unroll
      for (auto& tile : own) tile.ignore_keys_from(end - first);
    }
#pragma unroll
    for (auto& tile : own) tile.weigh(0), tile.weigh(1);
    add_values(own, stages[stage]);
  }
#pragma unroll
  for (auto& tile : own) tile.end(job);
}

// `first` counts from this rank's first token.
void rotate_rows(State& s, const bf16* x, const bf16* values, int first, int count, bf16* to,
                 cudaStream_t stream) {
  const size_t width = size_t(s.heads) * s.head_width, start = first * width;
  const int blocks = (count * width / kVector + kRotateThreads - 1) / kRotateThreads;
  const auto kernel = s.head_width == 64 ? rotate_kernel<64> : rotate_kernel<32>;
  kernel<<<blocks, kRotateThreads, 0, stream>>>(x + start, values ? values + start : nullptr,
                                                s.turns + first * (s.head_width / 2), count,
                                                s.heads, to);
}

void pack_keys(State& s, cuco::Rows rows, cudaStream_t stream) {
  const int first = rows.first - s.first_token(s.rank);
  rotate_rows(s, s.k, s.v, first, rows.count, s.kv.row<bf16>(rows.first), stream);
}

// A step's calls cover the sequence once, in any order. The one that completes it writes `out`.
template <typename Gate = cuco::Open>
void attend(State& s, cuco::Rows rows, cudaStream_t stream, Gate gate = {}) {
  const bool is_first = s.rows_attended == 0, is_last = s.rows_attended + rows.count == s.sequence;
  s.rows_attended = is_last ? 0 : s.rows_attended + rows.count;
  if (is_first) rotate_rows(s, s.q, nullptr, 0, s.queries, s.rotated_q, stream);
  const Attention job{s.rotated_q, s.kv.row<bf16>(0), s.out, s.carried_means, s.carried_weights,
                      s.queries,   s.heads,           rows,  is_first,        is_last};
  const auto kernel = s.head_width == 64 ? attend_kernel<64, Gate> : attend_kernel<32, Gate>;
  kernel<<<dim3(s.query_tiles, s.heads), kAttendThreads, 0, stream>>>(job, gate);
}
// EVOLVE-BLOCK-END

// EVOLVE-BLOCK-START schedule
class Schedule {
 public:
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    pack_keys(s, block(0), stream);
    attend(s, block(0), stream);
    for (int hop = 1; hop < s.ranks; ++hop) {
      pass_on(block(hop - 1), block(hop), stream);
      attend(s, block(hop), stream);
    }
  }

 private:
  // The rows that reach this rank after so many hops.
  cuco::Rows block(int hops) const {
    const cuco::Route route = block_route(s, (s.rank + s.ranks - hops) % s.ranks, s.rank);
    return {route.target, route.count};
  }

  void pass_on(cuco::Rows out, cuco::Rows in, cudaStream_t stream) {
    const int next = (s.rank + 1) % s.ranks, previous = (s.rank + s.ranks - 1) % s.ranks;
    const size_t row_bytes = s.kv.row_bytes;
    CUCO_CHECK(ncclGroupStart());
    CUCO_CHECK(ncclSend(s.kv.row(out.first), out.count * row_bytes, ncclChar, next, comm, stream));
    CUCO_CHECK(
        ncclRecv(s.kv.row(in.first), in.count * row_bytes, ncclChar, previous, comm, stream));
    CUCO_CHECK(ncclGroupEnd());
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
