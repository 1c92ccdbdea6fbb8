// The last rank broadcasts a table. Keys and values then move one place round the ring, in one
// group, and the ranks agree on each token's highest score. All of it is exact, in integers.
#include "cuco.h"

#define TRY(...) CUCO_CHECK((__VA_ARGS__))

namespace ring {

struct Cache {
  int8_t* keys;
  int* values;
};

struct State {
  explicit State(cuco::Context& context) {
    tokens = context.shape("tokens");
    entries = context.shape("table");
    ids = context.input<int>("ids", tokens, cuco::choice(std::vector<float>(100, 1)));
    own_table = context.input<int>("table", entries, cuco::choice(std::vector<float>(50, 1)));
    best = context.output<int>("best", tokens);
    scores = context.output<int>("scores", tokens);
    table = context.scratch<int>(entries);
    allocate(context, outgoing);
    allocate(context, incoming);
  }

  void allocate(cuco::Context& context, Cache& cache) const {
    cache.keys = context.scratch<int8_t>(tokens);
    cache.values = context.scratch<int>(tokens);
  }

  int tokens, entries;
  const int *ids, *own_table;
  int *table, *scores, *best;
  Cache outgoing, incoming;
};

__global__ void project(const int* ids, const int* table, int entries, Cache cache, int tokens) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= tokens) return;
  cache.keys[i] = int8_t(ids[i] - 50);
  cache.values[i] = table[(ids[i] + i) % entries];
}

__global__ void attend(const int* ids, Cache cache, int* scores, int tokens) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < tokens) scores[i] = ids[i] * cache.keys[i] + cache.values[i];
}

class Schedule {
 public:
  Schedule(cuco::Context& context, State& state)
      : s(state), comm(context.comm), rank(context.rank), ranks(context.ranks) {}

  void step(cudaStream_t stream) {
    const int blocks = (s.tokens + 127) / 128;
    TRY(ncclBroadcast(s.own_table, s.table, s.entries, ncclInt, ranks - 1, comm, stream));
    project<<<blocks, 128, 0, stream>>>(s.ids, s.table, s.entries, s.outgoing, s.tokens);
    TRY(ncclGroupStart());
    shift(s.outgoing.keys, s.incoming.keys, stream);
    shift(s.outgoing.values, s.incoming.values, stream);
    TRY(ncclGroupEnd());
    attend<<<blocks, 128, 0, stream>>>(s.ids, s.incoming, s.scores, s.tokens);
    TRY(ncclAllReduce(s.scores, s.best, s.tokens, ncclInt, ncclMax, comm, stream));
  }

 private:
  template <typename T>
  void shift(const T* from, T* to, cudaStream_t stream) {
    TRY(ncclSend(from, s.tokens * sizeof(T), ncclChar, (rank + 1) % ranks, comm, stream));
    TRY(ncclRecv(to, s.tokens * sizeof(T), ncclChar, (rank + ranks - 1) % ranks, comm, stream));
  }

  State& s;
  const ncclComm_t comm;
  const int rank, ranks;
};

}  // namespace ring

CUCO_WORKLOAD(ring::State, ring::Schedule)
