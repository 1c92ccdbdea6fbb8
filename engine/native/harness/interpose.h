// The harness exports functions of CUDA, NCCL and cuBLAS under their own names, so that a
// candidate's calls pass through it on their way to the real ones. build.py lists the patterns.
#pragma once

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdlib>

namespace cuco::harness {

inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  return cudaStreamIsCapturing(stream, &status) != cudaSuccess ||
         status != cudaStreamCaptureStatusNone;
}

// A function of the loopback plugin, which is never unloaded. Null unless NCCL has loaded it.
inline void* in_loopback(const char* symbol) {
  const char* path = getenv("NCCL_RMA_PLUGIN");
  void* plugin = path ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  if (plugin == nullptr) return nullptr;
  void* function = dlsym(plugin, symbol);
  dlclose(plugin);
  return function;
}

}  // namespace cuco::harness

#define UNWRAP(...) __VA_ARGS__

// `library` is a handle for dlsym. What `before` declares lives until the real call has returned.
#define INTERPOSE(library, Result, symbol, parameters, arguments, before)                     \
  Result interposed_##symbol parameters asm(#symbol);                                         \
  Result interposed_##symbol parameters {                                                     \
    using namespace cuco::harness;                                                            \
    static const auto real = reinterpret_cast<Result(*) parameters>(dlsym(library, #symbol)); \
    before;                                                                                   \
    return real arguments;                                                                    \
  }
