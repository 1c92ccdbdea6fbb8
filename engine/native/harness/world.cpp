#include "world.h"

#include <dlfcn.h>

#include <cstdlib>

#include "channel.h"
#include "cuco.h"

namespace cuco::harness {
namespace {

// Loading cuBLAS's kernels takes seconds. Done here, it overlaps with other candidates' turns.
void preload_cublas() {
  const char* path = getenv("CUCO_CUBLAS_LT");
  if (path == nullptr) return;
  void* library = dlopen(path, RTLD_NOW);
  void* create = library ? dlsym(library, "cublasLtCreate") : nullptr;
  if (create == nullptr) throw std::runtime_error(dlerror());
  void* handle;
  CUCO_CHECK(reinterpret_cast<int (*)(void**)>(create)(&handle));
}

// A collective hangs unless the blocks of all ranks that share the GPU are resident together. Two
// ranks fit as they are, and keep NCCL's own choice so that the baseline is not slowed.
ncclConfig_t configuration(int ranks) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  const char* blocks = getenv("CUCO_NCCL_BLOCKS");
  if (blocks != nullptr && ranks > 2) config.maxCTAs = std::stoi(blocks) / ranks;
  return config;
}

}  // namespace

World::World(int ranks, bool shared_gpu) : comms_(ranks), streams_(ranks), turn_(ranks + 1) {
  ncclUniqueId id;
  CUCO_CHECK(ncclGetUniqueId(&id));
  for (int rank = 0; rank < ranks; ++rank) std::thread(&World::serve, this, rank).detach();
  each([&](int rank) {
    CUCO_CHECK(cudaSetDevice(shared_gpu ? 0 : rank));
    preload_cublas();
    ncclConfig_t config = configuration(ranks);
    CUCO_CHECK(ncclCommInitRankConfig(&comms_[rank], ranks, id, rank, &config));
    CUCO_CHECK(cudaStreamCreateWithFlags(&streams_[rank], cudaStreamNonBlocking));
  });
}

World::World(int ranks, const Seat& seat)
    : comms_(ranks), streams_(ranks), turn_(2), first_(seat.rank), peers_(Peers(seat, ranks)) {
  std::thread(&World::serve, this, seat.rank).detach();
  each([&](int rank) {
    CUCO_CHECK(cudaSetDevice(seat.device));
    preload_cublas();  // a spare worker gets this far by itself
    CUCO_CHECK(ncclCommInitRank(&comms_[rank], ranks, peers_->agree_on_id(), rank));
    CUCO_CHECK(cudaStreamCreateWithFlags(&streams_[rank], cudaStreamNonBlocking));
  });
}

void World::each(std::function<void(int)> work) {
  work_ = std::move(work);
  turn_.arrive_and_wait();
  turn_.arrive_and_wait();
}

void World::serve(int rank) {
  while (true) {
    turn_.arrive_and_wait();
    try {
      work_(rank);
      if (is_spread()) meet();
    } catch (const std::exception& error) {
      fail("rank " + std::to_string(rank) + ": " + error.what());
    }
    turn_.arrive_and_wait();
  }
}

}  // namespace cuco::harness
