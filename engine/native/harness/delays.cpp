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

using Launch = cudaError_t (*)(const void*, dim3, dim3, void**, size_t, cudaStream_t);

}  // namespace

LaunchDelays::LaunchDelays(uint64_t seed, int most_microseconds)
    : random_(seed), most_(most_microseconds) {
  active = this;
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

// The harness exports the function that `kernel<<<...>>>` compiles to, so a candidate's launches
// pass through here on their way to the CUDA runtime.
#if CUDART_VERSION >= 13000
#define LAUNCH_SYMBOL "__cudaLaunchKernel"
#else
#define LAUNCH_SYMBOL "cudaLaunchKernel"
#endif

cudaError_t delayed_launch(const void*, dim3, dim3, void**, size_t,
                           cudaStream_t) asm(LAUNCH_SYMBOL);

cudaError_t delayed_launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                           size_t shared_bytes, cudaStream_t stream) {
  static const auto launch =
      reinterpret_cast<cuco::harness::Launch>(dlsym(RTLD_NEXT, LAUNCH_SYMBOL));
  cuco::harness::before_launch(stream);
  return launch(kernel, grid, block, arguments, shared_bytes, stream);
}
