// Makes each kind of call that a recorded step notes, and drives the loopback plugin as NCCL would.
#include <cublasLt.h>
#include <dlfcn.h>

#include <cstdlib>

#include "abi.h"
#include "cuco.h"

__global__ void idle() {}

struct State {
  explicit State(cuco::Context& context) : y(context.output<float>("y", 256)) {}
  float* y;
};

struct Schedule {
  Schedule(cuco::Context& context, State& state)
      : y(state.y), peer(1 - context.rank), comm(context.comm) {
    void* library = dlopen(getenv("NCCL_RMA_PLUGIN"), RTLD_NOW);
    plugin = static_cast<cuco::loopback::abi::Plugin*>(dlsym(library, "ncclRmaPlugin_v14"));
    uint64_t leader = 1;
    void *addresses[] = {&leader}, *member;
    CUCO_CHECK(plugin->connect(nullptr, addresses, 2, context.rank, nullptr, &member));
    CUCO_CHECK(plugin->open_queues(member, nullptr, &queues));
    CUCO_CHECK(plugin->add_window(member, y, 1024, cuco::loopback::abi::kDeviceMemory, 0, &window));
    CUCO_CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  }

  void step(cudaStream_t stream) {
    idle<<<1, 1, 0, stream>>>();
    CUCO_CHECK(cudaLaunchKernel((void*)idle, 1, 1, nullptr, 0, side));
    CUCO_CHECK(cudaMemsetAsync(y, 0, 64, stream));
    CUCO_CHECK(cudaStreamSynchronize(stream));
    CUCO_CHECK(ncclGroupStart());
    CUCO_CHECK(ncclSend(y, 10, ncclFloat, peer, comm, side));
    CUCO_CHECK(ncclRecv(y, 10, ncclFloat, peer, comm, side));
    CUCO_CHECK(ncclGroupEnd());
    CUCO_CHECK(ncclAllReduce(y, y, 8, ncclBfloat16, ncclSum, comm, stream));
    multiply(stream);
    void* request;
    CUCO_CHECK(plugin->put(queues, 0, 0, window, 512, 512, window, peer, &request));
    for (int done = 0; !done;) CUCO_CHECK(plugin->test(nullptr, request, &done));
  }

  // The real library refuses it, having no handle.
  void multiply(cudaStream_t stream) {
    cublasLtMatrixLayoutOpaque_t a, d;
    CUCO_CHECK(cublasLtMatrixLayoutInit(&a, CUDA_R_32F, 16, 64, 16));
    CUCO_CHECK(cublasLtMatrixLayoutInit(&d, CUDA_R_32F, 64, 32, 64));
    const auto status = cublasLtMatmul(nullptr, nullptr, y, y, &a, y, &a, y, y, &d, y, &d, nullptr,
                                       nullptr, 0, stream);
    if (status == CUBLAS_STATUS_SUCCESS) throw std::runtime_error("cuBLAS was not reached");
  }

  float* y;
  int peer;
  ncclComm_t comm;
  cudaStream_t side;
  cuco::loopback::abi::Plugin* plugin;
  void *queues, *window;
};

CUCO_WORKLOAD(State, Schedule)
