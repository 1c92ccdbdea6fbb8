// The calls of the CUDA runtime that are delayed in a check, or noted in a recorded step.
#include "delays.h"
#include "interpose.h"
#include "recorder.h"

namespace cuco::harness {
namespace {

Work launch(const void* kernel, bool is_handle = false) {
  return {.kind = "kernel", .name = "kernel", .kernel = kernel, .kernel_is_handle = is_handle};
}

Work copy(size_t bytes) { return {.kind = "copy", .name = "copy", .bytes = bytes}; }

}  // namespace
}  // namespace cuco::harness

#define NOTED(symbol, parameters, arguments, ...)                  \
  INTERPOSE(RTLD_NEXT, cudaError_t, symbol, parameters, arguments, \
            const Bracket bracket(__VA_ARGS__))

#define DELAYED(symbol, parameters, arguments, work, stream)                             \
  INTERPOSE(RTLD_NEXT, cudaError_t, symbol, parameters, arguments, delay_launch(stream); \
            const Bracket bracket(work, stream))

#define DELAYED_LAUNCH(symbol, is_handle)                                                         \
  DELAYED(symbol, (const void* f, dim3 grid, dim3 block, void** a, size_t bytes, cudaStream_t s), \
          (f, grid, block, a, bytes, s), launch(f, is_handle), s)

#if CUDART_VERSION >= 13000
DELAYED_LAUNCH(__cudaLaunchKernel, true)  // what kernel<<<...>>> compiles to
#endif
DELAYED_LAUNCH(cudaLaunchKernel, false)
DELAYED_LAUNCH(cudaLaunchCooperativeKernel, false)
DELAYED(cudaLaunchKernelExC, (const cudaLaunchConfig_t* config, const void* f, void** a),
        (config, f, a), launch(f), config->stream)
DELAYED(cudaMemcpyAsync, (void* to, const void* from, size_t n, cudaMemcpyKind k, cudaStream_t s),
        (to, from, n, k, s), copy(n), s)

NOTED(cudaMemcpy2DAsync,
      (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
       cudaMemcpyKind k, cudaStream_t s),
      (to, to_pitch, from, from_pitch, width, height, k, s), copy(width* height), s)
NOTED(cudaMemsetAsync, (void* to, int value, size_t n, cudaStream_t s), (to, value, n, s),
      Work{"fill", "fill", n}, s)
NOTED(cudaGraphLaunch, (cudaGraphExec_t graph, cudaStream_t s), (graph, s), Work{"kernel", "graph"},
      s)
NOTED(cudaStreamSynchronize, (cudaStream_t s), (s), Work{"sync", "cudaStreamSynchronize"})
NOTED(cudaEventSynchronize, (cudaEvent_t event), (event), Work{"sync", "cudaEventSynchronize"})
