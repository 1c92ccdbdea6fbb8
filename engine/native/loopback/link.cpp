#include "link.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "cuco.h"

namespace cuco::loopback {
namespace {

// On the slow link a payload crosses host memory in slices, so that both directions of PCIe work
// at once. Smaller slices start sooner but cost more calls.
constexpr size_t kSliceBytes = 2 << 20;
constexpr int kSlices = 8;

bool crosses_pcie() {
  static const char* link = getenv("CUCO_LOOPBACK_LINK");
  return link != nullptr && std::string(link) == "pcie";
}

struct Slice {
  char* host;
  cudaEvent_t filled;
  cudaEvent_t emptied;
};

struct Port {
  std::once_flag opened;

  std::mutex sending;
  cudaStream_t outbound;
  Slice slices[kSlices];
  size_t slices_used = 0;

  // Everything for one rank arrives on one stream. A signal therefore follows the payloads that
  // its total counts, whoever sent them.
  std::mutex receiving;
  cudaStream_t inbound;
};

Port ports[kMaxRanks];
std::atomic<Watcher> current_watcher = nullptr;

// Not a copy, which would hold up the payloads behind it while its eight bytes cross a busy link.
void write_word(cudaStream_t stream, void* word, uint64_t value) {
  using Write = int (*)(cudaStream_t, void*, uint64_t, unsigned);
  static const auto write =
      reinterpret_cast<Write>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamWriteValue64_v2"));
  if (write == nullptr) throw std::runtime_error("the driver has no cuStreamWriteValue64");
  CUCO_CHECK(write(stream, word, value, 0));
}

// Makes each kind of copy once, so that the driver has nothing left to set up for this stream
// when a rank's kernel is waiting.
cudaStream_t warm_stream() {
  cudaStream_t stream;
  char *host, *device;
  CUCO_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CUCO_CHECK(cudaMallocHost(&host, 2));
  CUCO_CHECK(cudaMalloc(&device, 16));
  CUCO_CHECK(cudaMemcpyAsync(device, host, 1, cudaMemcpyHostToDevice, stream));
  CUCO_CHECK(cudaMemcpyAsync(device + 1, device, 1, cudaMemcpyDeviceToDevice, stream));
  CUCO_CHECK(cudaMemcpyAsync(host, device, 1, cudaMemcpyDeviceToHost, stream));
  write_word(stream, device + 8, 0);
  CUCO_CHECK(cudaStreamSynchronize(stream));
  return stream;  // the few bytes stay, since freeing would wait for the whole device
}

void open_outbound(Port& port) {
  char* host;
  port.outbound = warm_stream();
  CUCO_CHECK(cudaMallocHost(&host, kSlices * kSliceBytes));
  for (Slice& slice : port.slices) {
    slice.host = std::exchange(host, host + kSliceBytes);
    CUCO_CHECK(cudaEventCreateWithFlags(&slice.filled, cudaEventDisableTiming));
    CUCO_CHECK(cudaEventCreateWithFlags(&slice.emptied, cudaEventDisableTiming));
  }
}

void copy_through_host(const Transfer& transfer, Port& sender, cudaStream_t inbound) {
  for (size_t done = 0; done < transfer.bytes; done += kSliceBytes) {
    const size_t bytes = std::min(kSliceBytes, transfer.bytes - done);
    Slice& slice = sender.slices[sender.slices_used++ % kSlices];
    CUCO_CHECK(cudaStreamWaitEvent(sender.outbound, slice.emptied));
    CUCO_CHECK(cudaMemcpyAsync(slice.host, transfer.from + done, bytes, cudaMemcpyDeviceToHost,
                               sender.outbound));
    CUCO_CHECK(cudaEventRecord(slice.filled, sender.outbound));
    CUCO_CHECK(cudaStreamWaitEvent(inbound, slice.filled));
    CUCO_CHECK(
        cudaMemcpyAsync(transfer.to + done, slice.host, bytes, cudaMemcpyHostToDevice, inbound));
    CUCO_CHECK(cudaEventRecord(slice.emptied, inbound));
  }
}

}  // namespace

void open_port(int rank) {
  Port& port = ports[rank];
  std::call_once(port.opened, [&] {
    port.inbound = warm_stream();
    if (crosses_pcie()) open_outbound(port);
  });
}

void start(const Transfer& transfer, cudaEvent_t arrived) {
  Port& sender = ports[transfer.sender];
  Port& receiver = ports[transfer.receiver];
  const std::scoped_lock lock(sender.sending, receiver.receiving);
  const bool is_slow = crosses_pcie() && transfer.device_to_device;
  const Watcher watcher = current_watcher;
  const cudaEvent_t* span =
      watcher ? watcher(transfer.sender, transfer.receiver, transfer.bytes) : nullptr;
  if (span != nullptr) {
    const bool leaves_first = is_slow && transfer.bytes > 0;
    CUCO_CHECK(cudaEventRecord(span[0], leaves_first ? sender.outbound : receiver.inbound));
  }
  if (is_slow) {
    copy_through_host(transfer, sender, receiver.inbound);
  } else if (transfer.bytes > 0) {
    CUCO_CHECK(cudaMemcpyAsync(transfer.to, transfer.from, transfer.bytes, cudaMemcpyDefault,
                               receiver.inbound));
  }
  if (transfer.signal != nullptr) {
    write_word(receiver.inbound, transfer.signal, *transfer.signal_total += transfer.signal_step);
  }
  if (span != nullptr) CUCO_CHECK(cudaEventRecord(span[1], receiver.inbound));
  CUCO_CHECK(cudaEventRecord(arrived, receiver.inbound));
}

void watch(Watcher watcher) {
  current_watcher = watcher;
  for (Port& port : ports) {
    const std::lock_guard wait_for_its_transfer(port.sending);
  }
}

}  // namespace cuco::loopback
