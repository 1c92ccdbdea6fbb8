// What the programs of the corpus share. Each holds one fault, chosen with -D FAULT, and is correct
// without it. tests/emulator/test_corpus.py describes their head comments.
//
// Nothing here touches a payload, so that a finding always names a line of the program itself.
#pragma once

#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>
#include <nccl_device.h>

#include <cstdint>
#include <cstdio>
#include <cuda/atomic>
#include <type_traits>
#include <vector>

#ifdef FAULT
constexpr bool kFault = true;
#else
constexpr bool kFault = false;
#endif

// A message has a word for each thread of a block of two warps.
constexpr int kWords = 64;
constexpr size_t kBytes = kWords * sizeof(int);
constexpr size_t kWindowBytes = 4096;

#define CHECK(call) require(static_cast<int>(call) == 0, #call)

inline void require(bool holds, const char* what) {
  if (holds) return;
  printf("FAIL: %s\n", what);
  fflush(stdout);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

inline ncclDevCommRequirements lsa_needs(int barriers) {
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 29, 0)
  ncclDevCommRequirements needs = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
#else
  ncclDevCommRequirements needs = {};
#endif
  needs.lsaBarrierCount = barriers;
  return needs;
}

inline ncclDevCommRequirements gin_needs(int signals) {
  ncclDevCommRequirements needs = lsa_needs(0);
  needs.ginContextCount = 2;
  needs.ginSignalCount = signals;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 29, 7)
  needs.ginConnectionType = NCCL_GIN_CONNECTION_FULL;
#else
  needs.ginForceEnable = true;
#endif
  return needs;
}

// What a kernel knows. The ranks form a ring: each sends to `next` and hears from `previous`.
struct Round {
  int number;  // from 1, so it is also the total of a signal that is raised once a round
  int rank, next, previous;
  ncclTeam world;
  ncclDevComm comm;
  ncclWindow_t outbox, inbox;
  int *out, *in;  // this rank's part of those windows
  int* scratch;   // in no window, and zero at the start
  int* mistakes;

  // No two senders, rounds or places share a value, so stale data cannot pass for fresh.
  __host__ __device__ int word(int sender, int i) const {
    return (number * 100 + sender) * 10000 + i;
  }
  __host__ __device__ int mine(int i) const { return word(rank, i); }
  __host__ __device__ int theirs(int i) const { return word(previous, i); }

  __device__ void expect(bool holds) const {
    if (!holds) atomicAdd(mistakes, 1);
  }
};

// In lockstep the hosts meet between rounds, which leaves only the hazards within one round.
enum class Pace { lockstep, free };

// One rank's set-up and tear-down. Ranks may share a card, where allocating or freeing can wait for
// another rank's spinning kernel, so do neither while one may be running.
class Job {
 public:
  explicit Job(ncclConfig_t* config = nullptr) {
    join(config);
    stream = new_stream();
    round.out = allocate(kWindowBytes);
    round.in = allocate(kWindowBytes);
    round.scratch = allocate(kWindowBytes);
    round.mistakes = allocate(sizeof(int));
    round.outbox = expose(round.out, kWindowBytes, NCCL_WIN_COLL_SYMMETRIC);
    round.inbox = expose(round.in, kWindowBytes, NCCL_WIN_COLL_SYMMETRIC);
  }

  explicit Job(const ncclDevCommRequirements& needs) : Job() {
    CHECK(ncclDevCommCreate(comm, &needs, &round.comm));
  }

  cudaStream_t new_stream() {
    cudaStream_t created;
    CHECK(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking));
    return streams_.emplace_back(created);
  }

  // Zeroed, and fit for a window.
  int* allocate(size_t bytes) {
    void* data;
    CHECK(ncclMemAlloc(&data, bytes));
    CHECK(cudaMemsetAsync(data, 0, bytes, stream));
    CHECK(cudaStreamSynchronize(stream));
    return static_cast<int*>(allocations_.emplace_back(data));
  }

  ncclWindow_t expose(void* data, size_t bytes, int flags) {
    ncclWindow_t window;
    CHECK(ncclCommWindowRegister(comm, data, bytes, &window, flags));
    require(window != nullptr, "this system has no symmetric memory");
    return windows_.emplace_back(window);
  }

  // Waits for every rank's streams. Puts may still be on their way.
  void settle() {
    CHECK(cudaGetLastError());
    for (cudaStream_t each : streams_) CHECK(cudaStreamSynchronize(each));
    MPI_Barrier(MPI_COMM_WORLD);
  }

  // At either pace, settles before the first round and after the last.
  bool next_round(Pace pace = Pace::lockstep) {
    if (pace == Pace::lockstep || round.number == 0 || round.number == rounds) settle();
    return ++round.number <= rounds;
  }

  void expect(bool holds) { host_mistakes_ += !holds; }

  // Prints the verdict and returns the exit status.
  int finish() {
    int mistakes = 0;
    settle();
    CHECK(cudaMemcpyAsync(&mistakes, round.mistakes, sizeof(int), cudaMemcpyDeviceToHost, stream));
    settle();
    mistakes += host_mistakes_;
    printf("rank %d: %s\n", round.rank, mistakes == 0 ? "PASS" : "FAIL");
    fflush(stdout);
    leave();
    return mistakes != 0;
  }

  ncclComm_t comm;
  cudaStream_t stream;
  Round round = {};
  int rounds = 3;

 private:
  void join(ncclConfig_t* config) {
    int ranks, devices;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &round.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(round.rank % devices));
    ncclUniqueId id;
    if (round.rank == 0) CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(config ? ncclCommInitRankConfig(&comm, ranks, id, round.rank, config)
                 : ncclCommInitRank(&comm, ranks, id, round.rank));
    round.world = ncclTeamWorld(comm);
    round.next = (round.rank + 1) % ranks;
    round.previous = (round.rank + ranks - 1) % ranks;
  }

  void leave() {
    if (round.comm.nRanks != 0) CHECK(ncclDevCommDestroy(comm, &round.comm));
    for (ncclWindow_t window : windows_) CHECK(ncclCommWindowDeregister(comm, window));
    MPI_Barrier(MPI_COMM_WORLD);
    for (void* data : allocations_) CHECK(ncclMemFree(data));
    CHECK(ncclCommDestroy(comm));
    for (cudaStream_t each : streams_) CHECK(cudaStreamDestroy(each));
    MPI_Finalize();
  }

  std::vector<cudaStream_t> streams_;
  std::vector<void*> allocations_;
  std::vector<ncclWindow_t> windows_;
  int host_mistakes_ = 0;
};
