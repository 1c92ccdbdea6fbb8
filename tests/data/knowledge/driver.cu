// Runs the cards' examples for several steps each, and checks what arrives. The test writes cards.h
// from the cards of one NCCL version, and defines CARD_<name> for each of them.
#include <mpi.h>
#include <nccl_device.h>

#include <cstdio>
#include <cstring>
#include <map>

#include "cuco.h"

// What the cards leave to the program.
struct Part;
enum Blocks { kOwnBlock = 1, kRemoteBlocks = 2, kEveryBlock = 3 };
void produce(const Part& part, Blocks blocks, cudaStream_t stream);
void consume(const Part& part, Blocks blocks, cudaStream_t stream);
__device__ void compute_tile(void* to, const Part& tile, int peer);
__device__ void use_tile(const void* from, const Part& tile, int peer);

#include "cards.h"
#include "job.h"

template <class Link>
void run_every_placement(Job& job, Link link) {
  Side side = job.side(4);
  job.run([&](uint64_t) { deferred_step(link, job.all, job.stream); });
  job.run([&](uint64_t) { split_step(link, job.all, side, job.stream); });
  job.run([&](uint64_t) { pipelined_step(link, job.all, kRowBytes, side, job.stream); });
}

// For an example that is only the exchange.
template <class Exchange>
void run_deferred(Job& job, Exchange exchange) {
  job.run([&](uint64_t step) {
    produce(job.all, kEveryBlock, job.stream);
    exchange(step);
    consume(job.all, kEveryBlock, job.stream);
  });
}

struct ShadowLink : GinSignalLink {
  void wait(cudaStream_t s) { await_shadow<<<1, comm.nRanks, 0, s>>>(comm); }
};

template <class Coop>
__device__ void exchange_by(Coop coop, int peer, const ncclDevComm& comm, const Part& part,
                            uint64_t round) {
  if (peer == comm.rank) return;
  const ncclGin gin(comm, 0);
  const ncclTeam world = ncclTeamWorld(comm);
  // The last word goes by value, so that the card's signature of putValue is tried too.
  const size_t last = part.bytes - sizeof(float);
  gin.putValue(world, peer, part.to.window, part.at(comm.rank) + last,
               *reinterpret_cast<float*>(part.from.data + part.at(peer) + last), ncclGin_None(),
               coop);
  gin.put(world, peer, part.to.window, part.at(comm.rank), part.from.window, part.at(peer), last,
          ncclGin_SignalInc{signal_of(comm, kArrived, comm.rank)}, ncclGin_None(), coop);
  gin.waitSignal(coop, signal_of(comm, kArrived, peer), round);
  gin.flush(coop);
}

__global__ void exchange_by_width(ncclDevComm comm, Part part, int width, uint64_t round) {
  const int peer = threadIdx.x / width;
  if (width == 1) exchange_by(by_thread(), peer, comm, part, round);
  if (width == 8) exchange_by(by_tile(), peer, comm, part, round);
  if (width == 32) exchange_by(by_warp(), peer, comm, part, round);
  if (width == 64) exchange_by(by_span(), peer, comm, part, round);
}

void issuers(Job& job) {
  for (const int width : {1, 8, 32, 64}) {
    const ncclDevComm comm = job.open(0, 2 * job.ranks, 0);
    run_deferred(job, [&](uint64_t step) {
      meet_peers<<<1, job.ranks, 0, job.stream>>>(comm, step);
      exchange_by_width<<<1, width * job.ranks, 0, job.stream>>>(comm, job.all, width, step);
    });
  }
}

void contexts(Job& job) {
  ncclDevCommRequirements needs = requirements(true);
  needs.ginContextCount = 4;
  needs.ginSignalCount = 2 * job.ranks;
  const ncclDevComm comm = job.open(needs);
  run_deferred(job, [&](uint64_t step) {
    meet_peers<<<1, job.ranks, 0, job.stream>>>(comm, step);
    exchange_slices<<<comm.ginContextCount, job.ranks, 0, job.stream>>>(comm, job.all, step);
  });
}

void hybrid(Job& job) {
  const ncclDevComm comm = job.open(1, 2 * job.ranks, 0);
  run_deferred(job, [&](uint64_t step) {
    meet_peers<<<1, job.ranks, 0, job.stream>>>(comm, step);
    exchange_hybrid(comm, job.all, step, job.stream);
  });
}

void fused_gin(Job& job) {
  const ncclDevComm comm = job.open(0, (1 + kRows) * job.ranks, 1);
  job.run([&](uint64_t step) {
    meet_peers<<<1, job.ranks, 0, job.stream>>>(comm, step);
    compute_and_put<<<dim3(kRows, job.ranks), kRowWords, 0, job.stream>>>(comm, job.first_row());
    await_and_use<<<2, kRowWords, 0, job.stream>>>(comm, job.first_row(), kRows, step);
    await_sources<<<1, 1, 0, job.stream>>>(comm, step * kRows * job.ranks);
  });
}

void fused_lsa(Job& job) {
  const ncclDevComm comm = job.open(1, 0, 0);
  const Symmetric flags = job.flags(kRows * job.ranks);
  const Part tile = job.first_row();
  job.run([&](uint64_t step) {
    meet_node<<<1, 32, 0, job.stream>>>(comm, 0);
    compute_and_store<<<dim3(kRows, job.ranks), kRowWords, 0, job.stream>>>(comm, tile, flags,
                                                                            step);
    poll_and_use<<<2, kRowWords, 0, job.stream>>>(comm, tile, kRows, flags, step);
  });
}

void reduction(Job& job) {
  constexpr int kBlocks = 2;
  const ncclDevComm comm = job.open(kBlocks, 0, 0);
  const size_t words = job.ranks * kBlockWords;
  const auto summed = [&](int step, int block, int i) {
    float sum = 0;
    for (int sender = 0; sender < job.ranks; ++sender) sum += word(step, sender, block, i);
    return sum;
  };
  job.run(
      [&](uint64_t) {
        produce(job.all, kEveryBlock, job.stream);
        all_reduce<<<kBlocks, 64, 0, job.stream>>>(comm, job.all.from.window, words);
        consume({job.all.from, job.all.from, kBlockBytes, 0, kBlockBytes}, kEveryBlock, job.stream);
      },
      summed);
}

#ifdef CARD_gin_barrier_sessions
void session(Job& job) {
  ncclDevCommRequirements needs = requirements(true);
  needs.worldGinBarrierCount = 1;
  const ncclDevComm comm = job.open(needs);
  run_deferred(job,
               [&](uint64_t) { exchange_in_session<<<1, 64, 0, job.stream>>>(comm, job.all); });
}
#endif

const std::map<std::string, void (*)(Job&)> kScenes = {
    {"host", [](Job& j) { run_every_placement(j, HostLink{j.comm, j.rank, j.ranks}); }},
#ifdef CARD_copy_engine
    {"copy-engine", [](Job& j) { run_every_placement(j, PutLink{j.comm, j.rank, j.ranks}); }},
#endif
    {"lsa-barrier", [](Job& j) { run_every_placement(j, LsaBarrierLink{j.open(2, 0, 0)}); }},
    {"lsa-flag",
     [](Job& j) { run_every_placement(j, LsaFlagLink{j.open(1, 0, 0), j.flags(j.ranks)}); }},
    {"gin-barrier",
     [](Job& j) { run_every_placement(j, GinBarrierLink{j.open(0, 2 * j.ranks, 0)}); }},
    {"gin-signal",
     [](Job& j) { run_every_placement(j, GinSignalLink{j.open(0, 2 * j.ranks, 1)}); }},
    {"gin-shadow", [](Job& j) { run_every_placement(j, ShadowLink{{j.open(0, 2 * j.ranks, 1)}}); }},
#ifdef CARD_gin_barrier_sessions
    {"gin-session", session},
#endif
    {"gin-issuers", issuers},
    {"gin-contexts", contexts},
    {"gin-fused", fused_gin},
    {"lsa-fused", fused_lsa},
    {"lsa-reduction", reduction},
    {"hybrid", hybrid},
};

// Runs the scenes whose names begin with an argument, or all of them.
int main(int argc, char** argv) {
  Job job;
  for (const auto& [name, scene] : kScenes) {
    const auto is_named = [&](const char* start) { return name.starts_with(start); };
    if (argc > 1 && std::none_of(argv + 1, argv + argc, is_named)) continue;
    scene(job);
    printf("%s: %s\n", name.c_str(), job.mistakes == 0 ? "PASS" : "FAIL");
  }
  return job.finish();
}
