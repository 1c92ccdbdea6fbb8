// Moves bytes between ranks that share a GPU. It uses copies and no kernels, so that a kernel
// spinning on a signal cannot starve it.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

namespace cuco::loopback {

struct Transfer {
  int sender = 0;
  int receiver = 0;
  const char* from = nullptr;
  char* to = nullptr;
  size_t bytes = 0;
  bool device_to_device = true;
  // Optional. A copy cannot add, so the signal is overwritten with its running total.
  char* signal = nullptr;
  uint64_t* signal_total = nullptr;
  uint64_t signal_step = 0;
};

// Allocates what a rank needs. That can wait for running kernels, so it may not be left until
// the first transfer.
void open_port(int rank);

// `arrived` completes when the payload and then the signal have been written.
void start(const Transfer& transfer, cudaEvent_t arrived);

// Gives a transfer two events, to be recorded at its start and its end, or null.
using Watcher = const cudaEvent_t* (*)(int sender, int receiver, size_t bytes);

// When it returns, no transfer is still using the previous watcher's events.
void watch(Watcher watcher);

}  // namespace cuco::loopback
