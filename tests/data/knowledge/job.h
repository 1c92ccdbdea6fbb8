// One rank of the driver: its buffers, the stand-ins for compute, and the check of every step.
#pragma once

// Four chunks are uneven, a row takes two warps, and only a whole block is 16-byte words.
constexpr int kSteps = 3, kRows = 10, kRowWords = 34, kBlockWords = kRows * kRowWords;
constexpr size_t kRowBytes = kRowWords * sizeof(float), kBlockBytes = kRows * kRowBytes;
constexpr int kMostRanks = 4;

// No two steps, pairs of ranks or places share a value, so stale data cannot pass for fresh.
__host__ __device__ float word(int step, int sender, int receiver, int i) {
  return ((step * kMostRanks + sender) * kMostRanks + receiver) * kBlockWords + i;
}

// The cards' stand-ins take no state, so it is global. Each rank is a process.
struct Now {
  int rank, ranks, step;
  float* results;  // this step's, by sender
} host_now;
__device__ Now now;

__global__ void set_now(Now value) { now = value; }

__device__ void compute_tile(void* to, const Part& tile, int peer) {
  for (int i = threadIdx.x; i < tile.bytes / sizeof(float); i += blockDim.x) {
    static_cast<float*>(to)[i] = word(now.step, now.rank, peer, tile.first / sizeof(float) + i);
  }
}

// Backwards, so that a word is read by another thread than the one with its index.
__device__ void use_tile(const void* from, const Part& tile, int peer) {
  for (int i = int(tile.bytes / sizeof(float) - 1 - threadIdx.x); i >= 0; i -= blockDim.x) {
    now.results[tile.at(peer) / sizeof(float) + i] = static_cast<const float*>(from)[i];
  }
}

__global__ void run_stage(Part part, Blocks blocks, bool produces) {
  const int peer = blockIdx.x;
  const bool is_own = peer == now.rank;
  if (!(blocks & (is_own ? kOwnBlock : kRemoteBlocks))) return;
  if (produces) return compute_tile(part.from.data + part.at(peer), part, peer);
  use_tile((is_own ? part.from : part.to).data + part.at(peer), part, peer);
}

void produce(const Part& part, Blocks blocks, cudaStream_t stream) {
  run_stage<<<host_now.ranks, 32, 0, stream>>>(part, blocks, true);
}

void consume(const Part& part, Blocks blocks, cudaStream_t stream) {
  run_stage<<<host_now.ranks, 32, 0, stream>>>(part, blocks, false);
}

class Job {
 public:
  Job() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    ncclUniqueId id;
    if (rank == 0) CUCO_CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    CUCO_CHECK(ncclCommInitRank(&comm, ranks, id, rank));
    CUCO_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const size_t bytes = ranks * kBlockBytes;
    all = {keep(expose(comm, allocate(bytes), bytes)), keep(expose(comm, allocate(bytes), bytes)),
           kBlockBytes, 0, kBlockBytes};
    results_ = static_cast<float*>(allocate(kSteps * bytes));
  }

  ncclDevComm open(int lsa_barriers, int signals, int counters) {
    return devices_.emplace_back(open_device(comm, lsa_barriers, signals, counters));
  }

  ncclDevComm open(const ncclDevCommRequirements& needs) {
    CUCO_CHECK(ncclDevCommCreate(comm, &needs, &devices_.emplace_back()));
    return devices_.back();
  }

  Symmetric flags(size_t count) {
    return keep(zeroed_flags(comm, allocate(count * sizeof(uint64_t)), count));
  }

  Side side(int chunks) { return Side(chunks, allocate(1)); }

  Part first_row() const { return {all.from, all.to, kBlockBytes, 0, kRowBytes}; }

  // Steps go back to back, so nothing but the example keeps one from the next.
  template <class Step, class Expected>
  void run(Step step, Expected expected) {
    const int words = ranks * kBlockWords, first = host_now.step + 1;
    for (int n = 0; n < kSteps; ++n) {
      host_now = {rank, ranks, first + n, results_ + n * words};
      set_now<<<1, 1, 0, stream>>>(host_now);
      step(n + 1);
      CUCO_CHECK(cudaMemsetAsync(all.from.data, 0, ranks * kBlockBytes, stream));  // it is free
    }
    std::vector<float> got(kSteps * words);
    CUCO_CHECK(cudaMemcpyAsync(got.data(), results_, got.size() * sizeof(float),
                               cudaMemcpyDeviceToHost, stream));
    CUCO_CHECK(cudaStreamSynchronize(stream));
    for (int i = 0; i < kSteps * words; ++i) {
      mistakes += got[i] != expected(first + i / words, i % words / kBlockWords, i % kBlockWords);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  template <class Step>
  void run(Step step) {
    run(step, [&](int number, int sender, int i) { return word(number, sender, rank, i); });
  }

  // In the order that the cards give.
  int finish() {
    for (const ncclDevComm& each : devices_) CUCO_CHECK(ncclDevCommDestroy(comm, &each));
    for (ncclWindow_t each : windows_) CUCO_CHECK(ncclCommWindowDeregister(comm, each));
    for (void* each : allocations_) CUCO_CHECK(ncclMemFree(each));
    CUCO_CHECK(ncclCommDestroy(comm));
    MPI_Finalize();
    return mistakes != 0;
  }

  int rank, ranks, mistakes = 0;
  ncclComm_t comm;
  cudaStream_t stream;
  Part all;

 private:
  void* allocate(size_t bytes) {
    CUCO_CHECK(ncclMemAlloc(&allocations_.emplace_back(), bytes));
    return allocations_.back();
  }

  Symmetric keep(Symmetric memory) {
    windows_.push_back(memory.window);
    return memory;
  }

  float* results_;
  std::vector<void*> allocations_;
  std::vector<ncclWindow_t> windows_;
  std::vector<ncclDevComm> devices_;
};
