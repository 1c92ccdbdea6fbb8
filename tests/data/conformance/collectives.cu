// NCCL's calls from the host, on three ranks.
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>

#include <cstring>

#include "host.h"

constexpr int kRanks = 3, kPiece = 5, kAll = kRanks * kPiece;

// On a shared card an allocation can wait for another rank's kernel, so all are made at the start.
struct Rank {
  int own;
  ncclComm_t comm;
  cudaStream_t stream;
  void *in, *out, *pinned;

  static int word(int rank, int i) { return (rank + 1) * (i % 4 + 1) + i / 4; }

  // The input is this rank's words, and the output is zero.
  template <class T = int>
  void reset() const {
    T* words = static_cast<T*>(pinned);
    for (int i = 0; i < kAll; ++i) words[i] = T(float(word(own, i)));
    OK(cudaMemcpyAsync(in, words, kAll * sizeof(T), cudaMemcpyHostToDevice, stream));
    OK(cudaMemsetAsync(out, 0, kAll * sizeof(T), stream));
  }

  template <class T = int>
  void check(const void* buffer, int count, auto wanted, int line = __builtin_LINE()) const {
    OK(cudaMemcpyAsync(pinned, buffer, count * sizeof(T), cudaMemcpyDeviceToHost, stream));
    OK(cudaStreamSynchronize(stream));
    int wrong = 0;
    for (int i = 0; i < count; ++i) wrong += float(static_cast<T*>(pinned)[i]) != wanted(i);
    require(wrong == 0, line);
  }
};

int sum(int i) { return Rank::word(0, i) + Rank::word(1, i) + Rank::word(2, i); }
int product(int i) { return Rank::word(0, i) * Rank::word(1, i) * Rank::word(2, i); }
int gathered(int i) { return Rank::word(i / kPiece, i % kPiece); }

template <class T>
void all_reduce(const Rank& r, ncclDataType_t type, ncclRedOp_t op, auto wanted,
                int line = __builtin_LINE()) {
  r.reset<T>();
  OK(ncclAllReduce(r.in, r.out, kAll, type, op, r.comm, r.stream));
  r.check<T>(r.out, kAll, wanted, line);
}

void reductions(const Rank& r) {
  all_reduce<float>(r, ncclFloat, ncclSum, sum);
  all_reduce<half>(r, ncclHalf, ncclSum, sum);
  all_reduce<nv_bfloat16>(r, ncclBfloat16, ncclMax, [](int i) { return Rank::word(2, i); });
  all_reduce<int8_t>(r, ncclInt8, ncclMin, [](int i) { return Rank::word(0, i); });
  all_reduce<uint64_t>(r, ncclUint64, ncclProd, product);
  all_reduce<int>(r, ncclInt, ncclAvg, [](int i) { return sum(i) / kRanks; });
  r.reset();
  OK(ncclReduce(r.in, r.out, kAll, ncclInt, ncclSum, 1, r.comm, r.stream));
  r.check(r.out, kAll, [&](int i) { return r.own == 1 ? sum(i) : 0; });
  r.reset();
  OK(ncclReduceScatter(r.in, r.out, kPiece, ncclInt, ncclSum, r.comm, r.stream));
  r.check(r.out, kAll, [&](int i) { return i < kPiece ? sum(r.own * kPiece + i) : 0; });
}

void movements(const Rank& r) {
  r.reset();
  OK(ncclBroadcast(r.in, r.out, kAll, ncclInt, 2, r.comm, r.stream));
  r.check(r.out, kAll, [](int i) { return Rank::word(2, i); });
  OK(ncclAllGather(r.in, r.out, kPiece, ncclInt, r.comm, r.stream));
  r.check(r.out, kAll, gathered);
  OK(ncclAlltoAll(r.in, r.out, kPiece, ncclInt, r.comm, r.stream));
  r.check(r.out, kAll, [&](int i) { return Rank::word(i / kPiece, r.own * kPiece + i % kPiece); });
  r.reset();
  OK(ncclGather(r.in, r.out, kPiece, ncclInt, 0, r.comm, r.stream));
  r.check(r.out, kAll, [&](int i) { return r.own == 0 ? gathered(i) : 0; });
  OK(ncclScatter(r.in, r.out, kPiece, ncclInt, 1, r.comm, r.stream));
  r.check(r.out, kPiece, [&](int i) { return Rank::word(1, r.own * kPiece + i); });
}

void in_place(const Rank& r) {
  int* own_piece = static_cast<int*>(r.in) + r.own * kPiece;
  r.reset();
  OK(ncclReduceScatter(r.in, own_piece, kPiece, ncclInt, ncclSum, r.comm, r.stream));
  OK(ncclAllGather(own_piece, r.in, kPiece, ncclInt, r.comm, r.stream));
  OK(ncclAllReduce(r.in, r.in, kAll, ncclInt, ncclSum, r.comm, r.stream));
  r.check(r.in, kAll, [](int i) { return kRanks * sum(i); });
}

// Two messages to the next rank keep their order, and a third goes to the sender itself.
void sends_and_receives(const Rank& r) {
  const int next = (r.own + 1) % kRanks, previous = (r.own + kRanks - 1) % kRanks;
  r.reset();
  OK(ncclGroupStart());
  for (int first = 0; first < kAll; first += kPiece) {
    const bool to_self = first == 2 * kPiece;
    OK(ncclRecv(static_cast<int*>(r.out) + first, kPiece, ncclInt, to_self ? r.own : previous,
                r.comm, r.stream));
    OK(ncclSend(static_cast<int*>(r.in) + first, kPiece, ncclInt, to_self ? r.own : next, r.comm,
                r.stream));
  }
  OK(ncclGroupEnd());
  r.check(r.out, kAll, [&](int i) { return Rank::word(i < 2 * kPiece ? previous : r.own, i); });
}

void a_part_has_its_own_ranks(const Rank& r) {
  ncclComm_t part;
  int rank, count;
  MPI_Barrier(MPI_COMM_WORLD);
  OK(ncclCommSplit(r.comm, r.own == 1 ? NCCL_SPLIT_NOCOLOR : 0, -r.own, &part, nullptr));
  REQUIRE((part == nullptr) == (r.own == 1));
  if (part == nullptr) return;
  OK(ncclCommUserRank(part, &rank));
  OK(ncclCommCount(part, &count));
  REQUIRE(count == 2 && rank == (r.own == 0));
  r.reset();
  OK(ncclAllGather(r.in, r.out, kPiece, ncclInt, part, r.stream));
  r.check(r.out, 2 * kPiece, [](int i) { return Rank::word(i < kPiece ? 2 : 0, i % kPiece); });
}

Rank join() {
  Rank r;
  int devices;
  ncclUniqueId id;
  MPI_Comm_rank(MPI_COMM_WORLD, &r.own);
  OK(cudaGetDeviceCount(&devices));
  OK(cudaSetDevice(r.own % devices));
  OK(cudaStreamCreateWithFlags(&r.stream, cudaStreamNonBlocking));
  OK(cudaMalloc(&r.in, kAll * sizeof(double)));
  OK(cudaMalloc(&r.out, kAll * sizeof(double)));
  OK(cudaMallocHost(&r.pinned, kAll * sizeof(double)));
  if (r.own == 0) OK(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  OK(ncclCommInitRank(&r.comm, kRanks, id, r.own));
  return r;
}

int main() {
  MPI_Init(nullptr, nullptr);
  const Rank r = join();
  for (auto part :
       {reductions, movements, in_place, sends_and_receives, a_part_has_its_own_ranks}) {
    part(r);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return verdict();
}
