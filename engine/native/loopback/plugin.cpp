// An NCCL plugin that stands in for the network card, so that real GIN kernels run between ranks
// that are threads on one GPU. Load it with NCCL_RMA_PLUGIN; CUCO_LOOPBACK_LINK is hbm or pcie.
#include <cstdio>
#include <cstring>

#include "abi.h"
#include "queues.h"
#include "windows.h"

namespace cuco::loopback {
namespace {

using WindowHandle = std::shared_ptr<Window>;

Rendezvous<Rendezvous<Window>> groups;
std::atomic<uint64_t> next_address = 1;

Window& window_of(void* handle) { return **static_cast<WindowHandle*>(handle); }

// Exceptions may not cross into NCCL.
template <typename Work>
ncclResult_t guarded(Work work) {
  try {
    work();
    return ncclSuccess;
  } catch (const std::exception& error) {
    fprintf(stderr, "cuco loopback: %s\n", error.what());
    return ncclSystemError;
  }
}

Transfer payload(int sender, void* from_window, uint64_t from, int receiver, void* to_window,
                 uint64_t to, size_t bytes) {
  Transfer transfer{.sender = sender, .receiver = receiver, .bytes = bytes};
  if (bytes == 0) return transfer;  // a bare signal has no windows
  transfer.from = window_of(from_window).at(sender, from, bytes);
  transfer.to = window_of(to_window).at(receiver, to, bytes);
  transfer.device_to_device =
      window_of(from_window).on_device(sender) && window_of(to_window).on_device(receiver);
  return transfer;
}

ncclResult_t init(void** plugin, uint64_t, void*) {
  *plugin = &groups;
  return ncclSuccess;
}

ncclResult_t count_adapters(int* count) {
  *count = 1;
  return ncclSuccess;
}

ncclResult_t describe(int, abi::Adapter* adapter) {
  *adapter = {};
  adapter->name = "loopback";
  adapter->memory_kinds = abi::kHostMemory | abi::kDeviceMemory;
  adapter->megabits_per_second = 400'000;
  adapter->max_connections = 1 << 16;
  adapter->max_receives = 8;
  adapter->device_type = abi::kGinProxyDevice;
  adapter->device_version = abi::kGinProxyVersion;
  adapter->merged_count = 1;
  adapter->max_transfer_bytes = adapter->max_collective_bytes = size_t{1} << 30;
  adapter->max_requests_at_once = 1;
  adapter->rail = adapter->plane = -1;
  return ncclSuccess;
}

ncclResult_t listen(void*, int, void* address, void** listener) {
  const uint64_t unique = next_address++;
  memcpy(address, &unique, sizeof unique);
  *listener = &groups;
  return ncclSuccess;
}

ncclResult_t connect(void*, void* addresses[], int ranks, int rank, void*, void** member) {
  return guarded([&] {
    if (ranks > kMaxRanks) throw std::out_of_range("too many ranks");
    uint64_t leader;
    memcpy(&leader, addresses[0], sizeof leader);
    open_port(rank);
    *member = new Member{groups.meet(leader), rank, ranks};
  });
}

ncclResult_t open_queues(void* member, void*, void** queues) {
  return guarded([&] { *queues = new Queues(static_cast<Member*>(member)->rank); });
}

ncclResult_t add_window(void* handle, void* data, size_t bytes, int kind, uint64_t, void** out) {
  return guarded([&] {
    Member& member = *static_cast<Member*>(handle);
    const WindowHandle window = member.group->meet(member.registrations++, member.ranks);
    window->add(member.rank, data, bytes, kind == abi::kDeviceMemory);
    *out = new WindowHandle(window);
  });
}

template <typename T>
ncclResult_t destroy(void* object) {
  delete static_cast<T*>(object);
  return ncclSuccess;
}

ncclResult_t remove_window(void*, void* window) { return destroy<WindowHandle>(window); }

ncclResult_t nothing_to_do(void*) { return ncclSuccess; }

// A weak signal is delivered as a strong one, which the contract allows.
ncclResult_t put_signal(void* handle, int context, uint64_t from, void* from_window, size_t bytes,
                        uint64_t to, void* to_window, uint32_t peer, uint64_t signal,
                        void* signal_window, uint64_t value, uint32_t operation, bool,
                        void** request) {
  return guarded([&] {
    Queues& queues = *static_cast<Queues*>(handle);
    Transfer transfer = payload(queues.rank, from_window, from, peer, to_window, to, bytes);
    if (signal_window != nullptr && operation != 0) {
      transfer.signal = window_of(signal_window).at(peer, signal, sizeof(uint64_t));
      transfer.signal_total = window_of(signal_window).signal_total(peer, signal);
      transfer.signal_step = operation == abi::kSignalIncrement ? 1 : value;
    }
    *request = queues.add(context, peer, transfer);
  });
}

ncclResult_t put(void* queues, int context, uint64_t from, void* from_window, size_t bytes,
                 uint64_t to, void* to_window, uint32_t peer, void** request) {
  return put_signal(queues, context, from, from_window, bytes, to, to_window, peer, 0, nullptr, 0,
                    0, false, request);
}

ncclResult_t get(void* handle, int context, uint64_t from, void* from_window, size_t bytes,
                 uint64_t to, void* to_window, uint32_t peer, void** request) {
  return guarded([&] {
    Queues& queues = *static_cast<Queues*>(handle);
    *request = queues.add(context, peer,
                          payload(peer, from_window, from, queues.rank, to_window, to, bytes));
  });
}

// A finished get is already visible, so there is never anything to wait for.
ncclResult_t flush(void*, int, void*, uint32_t, void** request) {
  *request = nullptr;
  return ncclSuccess;
}

ncclResult_t test(void*, void* handle, int* done) {
  return guarded([&] {
    Request* request = static_cast<Request*>(handle);
    request->queues->progress();
    *done = request->done;
    if (*done) delete request;
  });
}

ncclResult_t last_error(void*, bool* failed) {
  *failed = false;  // every failure is returned by the call that met it
  return ncclSuccess;
}

}  // namespace

extern "C" {

abi::Plugin ncclRmaPlugin_v14 = {
    .name = "cuco-loopback",
    .init = init,
    .count_adapters = count_adapters,
    .describe = describe,
    .listen = listen,
    .connect = connect,
    .open_queues = open_queues,
    .add_window = add_window,
    .add_dma_buf_window = nullptr,
    .remove_window = remove_window,
    .close_queues = destroy<Queues>,
    .disconnect = destroy<Member>,
    .close_listener = nothing_to_do,
    .put = put,
    .put_signal = put_signal,
    .get = get,
    .flush = flush,
    .test = test,
    .progress = nullptr,
    .last_error = last_error,
    .finalize = nothing_to_do,
};

void cuco_loopback_delay(int most_microseconds) { most_delay_microseconds = most_microseconds; }

void cuco_loopback_watch(Watcher watcher) { watch(watcher); }

}  // extern "C"

}  // namespace cuco::loopback
