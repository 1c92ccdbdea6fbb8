// NCCL's host calls, as a recorded step notes them.
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <optional>
#include <utility>

#include "interpose.h"
#include "recorder.h"

namespace cuco::harness {
namespace {

// Calls in a group enqueue nothing until it ends, so a group is one span on each of its streams.
struct Group {
  static constexpr size_t kMostStreams = 8;
  int depth = 0;
  size_t count = 0;
  Work works[kMostStreams] = {};
  cudaStream_t streams[kMostStreams] = {};
};

thread_local Group group;

size_t bytes_of(size_t count, ncclDataType_t type) {
  constexpr size_t kSizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};  // the later types are 8-bit floats
  return count * (static_cast<size_t>(type) < std::size(kSizes) ? kSizes[type] : 1);
}

void join_group(const Work& work, cudaStream_t stream) {
  const size_t at = std::find(group.streams, group.streams + group.count, stream) - group.streams;
  if (at == Group::kMostStreams) return;
  if (at == group.count) {
    group.streams[group.count++] = stream;
    group.works[at] = work;
    return;
  }
  Work& joined = group.works[at];
  if (strcmp(joined.name, work.name) != 0) joined.name = "NCCL group";
  joined.bytes += work.bytes;
  ++joined.calls;
}

std::optional<Bracket> call(const char* name, size_t bytes, cudaStream_t stream) {
  if (!is_recording()) return std::nullopt;
  const Work work{"nccl", name, bytes};
  if (group.depth == 0) return std::make_optional<Bracket>(work, stream);
  join_group(work, stream);
  return std::make_optional<Bracket>(nullptr, nullptr, 0);  // hides the calls that NCCL makes
}

void start_group() { group.depth += is_recording(); }

std::optional<Bracket> end_group() {
  if (!is_recording() || group.depth == 0 || --group.depth > 0) return std::nullopt;
  const size_t count = std::exchange(group.count, 0);
  return std::make_optional<Bracket>(group.works, group.streams, count);
}

}  // namespace
}  // namespace cuco::harness

// Every call ends with a communicator and a stream.
#define NOTED(symbol, parameters, arguments, bytes)                                                \
  INTERPOSE(RTLD_NEXT, ncclResult_t, symbol, (UNWRAP parameters, ncclComm_t comm, cudaStream_t s), \
            (UNWRAP arguments, comm, s), const auto bracket = call(#symbol, bytes, s))

#define COLLECTIVE(symbol, parameters, arguments)                                              \
  NOTED(symbol, (const void* from, void* to, size_t n, ncclDataType_t type UNWRAP parameters), \
        (from, to, n, type UNWRAP arguments), bytes_of(n, type))

COLLECTIVE(ncclAllGather, (), ())
COLLECTIVE(ncclAlltoAll, (), ())
COLLECTIVE(ncclAllReduce, (, ncclRedOp_t op), (, op))
COLLECTIVE(ncclReduceScatter, (, ncclRedOp_t op), (, op))
COLLECTIVE(ncclReduce, (, ncclRedOp_t op, int root), (, op, root))
COLLECTIVE(ncclBroadcast, (, int root), (, root))
COLLECTIVE(ncclGather, (, int root), (, root))
COLLECTIVE(ncclScatter, (, int root), (, root))
NOTED(ncclSend, (const void* from, size_t n, ncclDataType_t type, int peer), (from, n, type, peer),
      bytes_of(n, type))
NOTED(ncclRecv, (void* to, size_t n, ncclDataType_t type, int peer), (to, n, type, peer), 0)

#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 29, 0)
NOTED(ncclPutSignal,
      (const void* from, size_t n, ncclDataType_t type, int peer, ncclWindow_t window,
       size_t offset, int signal, int context, unsigned flags),
      (from, n, type, peer, window, offset, signal, context, flags), bytes_of(n, type))
NOTED(ncclSignal, (int peer, int signal, int context, unsigned flags),
      (peer, signal, context, flags), 0)
NOTED(ncclWaitSignal, (int count, ncclWaitSignalDesc_t* signals), (count, signals), 0)
#endif

INTERPOSE(RTLD_NEXT, ncclResult_t, ncclGroupStart, (), (), start_group())
INTERPOSE(RTLD_NEXT, ncclResult_t, ncclGroupEnd, (), (), const auto bracket = end_group())
