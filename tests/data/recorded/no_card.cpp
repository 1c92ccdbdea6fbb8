// Preloaded, it lets the real harness run with no card. Device work does nothing, and takes a
// millisecond of a made-up clock that each stream keeps.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace {

struct Timed {  // a stream or an event
  float ms = 0;
};

thread_local Timed* configured;

template <typename T>
int give(T* out, T value) {
  *out = value;
  return 0;
}

int work_on(Timed* stream) { return give(&stream->ms, stream->ms + 1); }

}  // namespace

struct Dim3 {
  unsigned x, y, z;
};

#define SUCCEEDS(name) \
  int name() { return 0; }

extern "C" {

SUCCEEDS(cudaSetDevice)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaHostRegister)
SUCCEEDS(cudaHostUnregister)
SUCCEEDS(cudaFreeHost)
SUCCEEDS(ncclGetUniqueId)
SUCCEEDS(ncclCommInitRankConfig)
SUCCEEDS(ncclMemFree)
SUCCEEDS(ncclGroupStart)
SUCCEEDS(ncclGroupEnd)
SUCCEEDS(ncclSend)
SUCCEEDS(ncclRecv)
SUCCEEDS(ncclAllReduce)

int cudaGetDevice(int* device) { return give(device, 0); }
int cudaMalloc(void** data, size_t bytes) { return give(data, calloc(bytes, 1)); }
int cudaMallocHost(void** data, size_t bytes) { return cudaMalloc(data, bytes); }
int cudaHostAlloc(void** data, size_t bytes) { return cudaMalloc(data, bytes); }
int ncclMemAlloc(void** data, size_t bytes) { return cudaMalloc(data, bytes); }
int cudaEventCreate(Timed** event) { return give(event, new Timed); }
int cudaEventCreateWithFlags(Timed** event) { return give(event, new Timed); }
int cudaStreamCreateWithFlags(Timed** stream) { return give(stream, new Timed); }
int cudaStreamIsCapturing(Timed*, int* status) { return give(status, 0); }
int cudaEventRecord(Timed* event, Timed* stream) { return give(event, *stream); }
int cudaEventElapsedTime(float* ms, Timed* from, Timed* to) { return give(ms, to->ms - from->ms); }
int cudaStreamWaitEvent(Timed* stream, Timed* event) {
  return give(&stream->ms, std::max(stream->ms, event->ms));
}

int cudaMemcpyAsync(void*, void*, size_t, int, Timed* stream) { return work_on(stream); }
int cuStreamWriteValue64_v2(Timed* stream, void*, uint64_t, unsigned) { return work_on(stream); }
int cudaMemsetAsync(void*, int, size_t, Timed* stream) { return work_on(stream); }
int cudaLaunchKernel(void*, Dim3, Dim3, void**, size_t, Timed* stream) { return work_on(stream); }
int __cudaLaunchKernel(void*, Dim3, Dim3, void**, size_t, Timed* stream) { return work_on(stream); }
int __cudaGetKernel(void** handle, void* function) { return give(handle, function); }
int __cudaPushCallConfiguration(Dim3, Dim3, size_t, Timed* stream) {
  return give(&configured, stream);
}
int __cudaPopCallConfiguration(Dim3*, Dim3*, size_t*, Timed** stream) {
  return give(stream, configured);
}
int cudaFuncGetName(const char** name, void*) { return give(name, "_Z11by_functionIiEvPT_"); }
int cuKernelGetName(const char** name, void*) { return give(name, "_Z9by_handlev"); }

}  // extern "C"
