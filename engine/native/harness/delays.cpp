#include "delays.h"

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

#include "kernels.h"

namespace cuco::harness {
namespace {

thread_local LaunchDelays* active = nullptr;

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  return cudaStreamIsCapturing(stream, &status) != cudaSuccess ||
         status != cudaStreamCaptureStatusNone;
}

void before_launch(cudaStream_t stream) {
  // A stall captured into a graph would be replayed in timed steps.
  if (active == nullptr || is_capturing(stream)) return;
  LaunchDelays* delays = std::exchange(active, nullptr);  // the stall is a launch too
  if (const int microseconds = delays->next_microseconds()) stall(microseconds, stream);
  active = delays;
}

template <typename... Arguments>
auto in_runtime(const char* symbol, cudaError_t (*)(Arguments...)) {
  return reinterpret_cast<cudaError_t (*)(Arguments...)>(dlsym(RTLD_NEXT, symbol));
}

}  // namespace

LaunchDelays::LaunchDelays(uint64_t seed, int most_microseconds)
    : random_(seed), most_(most_microseconds) {
  if (most_ > 0) active = this;
}

LaunchDelays::~LaunchDelays() { active = nullptr; }

int LaunchDelays::next_microseconds() { return random_() % 3 == 0 ? random_() % (most_ + 1) : 0; }

void delay_deliveries(int most_microseconds) {
  const char* path = getenv("NCCL_RMA_PLUGIN");
  void* plugin = path ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  if (plugin == nullptr) return;
  if (void* set = dlsym(plugin, "cuco_loopback_delay")) {
    reinterpret_cast<void (*)(int)>(set)(most_microseconds);
  }
  dlclose(plugin);
}

}  // namespace cuco::harness

// The harness exports these functions of the CUDA runtime, so that a candidate's calls pass
// through here on their way to the real ones.
#define DELAYED(symbol, parameters, arguments, stream)                            \
  cudaError_t delayed##symbol parameters asm(#symbol);                            \
  cudaError_t delayed##symbol parameters {                                        \
    static const auto real = cuco::harness::in_runtime(#symbol, delayed##symbol); \
    cuco::harness::before_launch(stream);                                         \
    return real arguments;                                                        \
  }

#define DELAYED_LAUNCH(symbol)                                                                    \
  DELAYED(symbol, (const void* f, dim3 grid, dim3 block, void** a, size_t bytes, cudaStream_t s), \
          (f, grid, block, a, bytes, s), s)

#if CUDART_VERSION >= 13000
DELAYED_LAUNCH(__cudaLaunchKernel)  // what kernel<<<...>>> compiles to
#endif
DELAYED_LAUNCH(cudaLaunchKernel)
DELAYED_LAUNCH(cudaLaunchCooperativeKernel)
DELAYED(cudaLaunchKernelExC, (const cudaLaunchConfig_t* config, const void* f, void** a),
        (config, f, a), config->stream)
DELAYED(cudaMemcpyAsync, (void* to, const void* from, size_t n, cudaMemcpyKind k, cudaStream_t s),
        (to, from, n, k, s), s)
