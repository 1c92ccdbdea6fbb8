// The binary layout of version 14 of NCCL's RMA plugin interface, which NCCL does not ship as a
// header. Order and types must match; names are ours.
#pragma once

#include <nccl.h>

#include <cstddef>
#include <cstdint>

namespace cuco::loopback::abi {

constexpr int kHostMemory = 1;
constexpr int kDeviceMemory = 2;
constexpr int kGinProxyDevice = 2;
constexpr int kGinProxyVersion = 100;
constexpr uint32_t kSignalIncrement = 1;

struct Adapter {
  const char* name;
  const char* pci_path;
  uint64_t guid;
  int memory_kinds;
  int registration_is_global;
  int needs_flush;
  int megabits_per_second;
  int port;
  float latency;
  int max_connections;
  int max_receives;
  int device_type;
  int device_version;
  int merged_count;
  int merged[8];
  size_t max_transfer_bytes;
  size_t max_collective_bytes;
  int max_requests_at_once;
  int16_t rail;
  int16_t plane;
};

struct Plugin {
  const char* name;
  ncclResult_t (*init)(void** plugin, uint64_t comm_id, void* logger);
  ncclResult_t (*count_adapters)(int* count);
  ncclResult_t (*describe)(int index, Adapter* adapter);
  ncclResult_t (*listen)(void* plugin, int adapter, void* address, void** listener);
  ncclResult_t (*connect)(void* plugin, void* addresses[], int ranks, int rank, void* listener,
                          void** member);
  ncclResult_t (*open_queues)(void* member, void* config, void** queues);
  ncclResult_t (*add_window)(void* member, void* data, size_t bytes, int kind, uint64_t flags,
                             void** window);
  void* add_dma_buf_window;
  ncclResult_t (*remove_window)(void* member, void* window);
  ncclResult_t (*close_queues)(void* queues);
  ncclResult_t (*disconnect)(void* member);
  ncclResult_t (*close_listener)(void* listener);
  ncclResult_t (*put)(void* queues, int context, uint64_t from, void* from_window, size_t bytes,
                      uint64_t to, void* to_window, uint32_t peer, void** request);
  ncclResult_t (*put_signal)(void* queues, int context, uint64_t from, void* from_window,
                             size_t bytes, uint64_t to, void* to_window, uint32_t peer,
                             uint64_t signal, void* signal_window, uint64_t value,
                             uint32_t operation, bool strong, void** request);
  ncclResult_t (*get)(void* queues, int context, uint64_t from, void* from_window, size_t bytes,
                      uint64_t to, void* to_window, uint32_t peer, void** request);
  ncclResult_t (*flush)(void* queues, int context, void* window, uint32_t peer, void** request);
  ncclResult_t (*test)(void* member, void* request, int* done);
  ncclResult_t (*progress)(void* queues);
  ncclResult_t (*last_error)(void* queues, bool* failed);
  ncclResult_t (*finalize)(void* plugin);
};

}  // namespace cuco::loopback::abi
