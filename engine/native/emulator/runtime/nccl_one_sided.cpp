// The host's one-sided calls. Those to one peer arrive in order, and a signal implies its data.
#include <map>

#include "findings.h"
#include "nccl_windows.h"
#include "scheduler.h"
#include "trace.h"
#include "transfer.h"

namespace cuco::emu {
namespace {

struct Route {
  struct Arrival {
    Knowledge known;
    int task;
  };

  Timeline sources, targets;
  std::vector<Arrival> arrivals;
  size_t awaited = 0;
  WaitList waiting;
};

std::map<std::tuple<const Clique*, int, int>, Route> routes;  // by sender and receiver

void check_options(int signal, int context, unsigned flags) {
  if (signal != 0 || context != 0 || flags != 0) {
    unsupported("a one-sided call with a signal, a context or flags other than 0");
  }
}

ncclResult_t put_and_signal(const void* from, Place to, size_t bytes, int peer, ncclComm_t handle,
                            cudaStream_t stream) {
  const ncclComm& comm = ncclComm::of(handle);
  Route* route = &routes[{&comm.clique, comm.member, member_of(comm.clique, peer)}];
  const int peer_rank = comm.clique.rank_of(peer);
  if (bytes > 0 && !symmetric_place(comm.clique, from).window) {
    misuse("the source must be in a window that was registered with NCCL_WIN_COLL_SYMMETRIC");
  }
  const auto post = [=] {
    // The read is an operation of its own, so that both the stream and the signal can cover it.
    const Op& source = half_of_transfer(route->sources, Op::Kind::source, current->call, peer_rank);
    if (bytes > 0) read_source(source, release(), from, bytes);
    current->acquire(with(release(), {Fact::done(source)}));
    Knowledge known = release();
    if (!route->arrivals.empty()) known = join(known, route->arrivals.back().known);
    const Op& target = half_of_transfer(route->targets, Op::Kind::target, current->call, peer_rank);
    if (bytes > 0) land(target, known, bytes_of(to, peer, bytes), from, bytes);
    const int task = trace::then({"transfer", "one-sided", {}, {{"bytes", bytes}}, peer_rank});
    route->arrivals.push_back({with(known, {Fact::done(target)}), task});
    route->waiting.wake_all();
  };
  return submit({"one-sided", stream, post, nullptr});
}

void await_signals(Route& route, int count, int peer_rank) {
  if (count <= 0) return;
  const size_t wanted = route.awaited += count;
  route.waiting.until([&] { return route.arrivals.size() >= wanted; },
                      [&] {
                        return text("signal ", wanted, " from rank ", peer_rank,
                                    ", which has sent ", route.arrivals.size());
                      });
  acquire(route.arrivals[wanted - 1].known);
  for (size_t i = wanted - count; i < wanted; ++i)
    current->awaited_tasks.push_back(route.arrivals[i].task);
}

}  // namespace
}  // namespace cuco::emu

using namespace cuco::emu;

ncclResult_t ncclPutSignal(const void* from, size_t count, ncclDataType_t type, int peer,
                           ncclWindow_t window, size_t offset, int signal, int context,
                           unsigned flags, ncclComm_t comm, cudaStream_t stream) {
  CUCO_ENTER();
  check_options(signal, context, flags);
  return put_and_signal(from, {window, offset}, count * size_of(type), peer, comm, stream);
}

ncclResult_t ncclSignal(int peer, int signal, int context, unsigned flags, ncclComm_t comm,
                        cudaStream_t stream) {
  CUCO_ENTER();
  check_options(signal, context, flags);
  return put_and_signal(nullptr, {}, 0, peer, comm, stream);
}

ncclResult_t ncclWaitSignal(int count, ncclWaitSignalDesc_t* waits, ncclComm_t comm,
                            cudaStream_t stream) {
  CUCO_ENTER();
  const Clique* clique = &ncclComm::of(comm).clique;
  const std::vector<ncclWaitSignalDesc_t> all(waits, waits + count);
  for (const auto& each : all)
    check_options(each.sigIdx, each.ctx, 0), member_of(*clique, each.peer);
  const auto complete = [=] {
    for (const auto& each : all) {
      await_signals(routes[{clique, each.peer, comm->member}], each.opCnt,
                    clique->rank_of(each.peer));
    }
  };
  return submit({"one-sided", stream, nullptr, complete});
}
