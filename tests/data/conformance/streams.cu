// The runtime on the host: streams, events, copies and kinds of memory.
#include <cstring>

#include "device.h"

constexpr int kWords = 64;
constexpr size_t kBytes = kWords * sizeof(int);

// The order of several of these can be read from the digits.
__global__ void append(int* words, int digit) {
  words[threadIdx.x] = words[threadIdx.x] * 10 + digit;
}

__global__ void wait_for_host(volatile int* go) {
  while (*go == 0) __nanosleep(100);
}

bool all_are(const int* words, int value) {
  return std::vector<int>(words, words + kWords) == std::vector<int>(kWords, value);
}

void events_order_streams(cudaStream_t first, cudaStream_t second) {
  Array<int> words(kWords);
  cudaEvent_t event;
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  OK(cudaStreamWaitEvent(first, event));  // never recorded, so there is nothing to wait for
  for (int digit = 1; digit <= 4; ++digit) {
    const cudaStream_t own = digit % 2 ? first : second, other = digit % 2 ? second : first;
    append<<<1, kWords, 0, own>>>(words.data, digit);
    OK(cudaEventRecord(event, own));
    OK(cudaStreamWaitEvent(other, event, 0));
  }
  OK(cudaEventSynchronize(event));
  REQUIRE(all_are(words.read().data(), 1234));
  float ms;
  REQUIRE(cudaEventElapsedTime(&ms, event, event) == cudaErrorInvalidResourceHandle);
  REQUIRE(cudaGetLastError() == cudaErrorInvalidResourceHandle);
  OK(cudaEventDestroy(event));
}

void the_default_stream_orders_blocking_ones() {
  Array<int> words(kWords);
  cudaStream_t blocking;
  OK(cudaStreamCreate(&blocking));
  append<<<1, kWords, 0, blocking>>>(words.data, 1);
  append<<<1, kWords>>>(words.data, 2);
  append<<<1, kWords, 0, blocking>>>(words.data, 3);
  REQUIRE(all_are(words.read().data(), 123));
  OK(cudaStreamDestroy(blocking));
}

void queries_do_not_wait(cudaStream_t stream) {
  int *go, *on_device;
  cudaEvent_t start, stop;
  OK(cudaHostAlloc(&go, sizeof(int), cudaHostAllocMapped));
  OK(cudaHostGetDevicePointer(&on_device, go, 0));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&stop));
  *go = 0;
  OK(cudaEventRecord(start, stream));
  wait_for_host<<<1, 1, 0, stream>>>(on_device);
  OK(cudaEventRecord(stop, stream));
  REQUIRE(cudaStreamQuery(stream) == cudaErrorNotReady &&
          cudaEventQuery(stop) == cudaErrorNotReady);
  *static_cast<volatile int*>(go) = 1;
  while (cudaEventQuery(stop) == cudaErrorNotReady) continue;
  float ms = -1;
  OK(cudaEventElapsedTime(&ms, start, stop));
  REQUIRE(ms > 0);
  OK(cudaFreeHost(go));
}

void copies_run_in_stream_order(cudaStream_t stream) {
  int *pinned, *first;
  Array<int> second(kWords);
  OK(cudaMallocHost(&pinned, kBytes));
  for (int i = 0; i < kWords; ++i) pinned[i] = 7;
  OK(cudaMallocAsync(&first, kBytes, stream));
  OK(cudaMemcpyAsync(first, pinned, kBytes, cudaMemcpyHostToDevice, stream));
  append<<<1, kWords, 0, stream>>>(first, 8);
  OK(cudaMemcpyAsync(second.data, first, kBytes, cudaMemcpyDeviceToDevice, stream));
  OK(cudaFreeAsync(first, stream));
  OK(cudaMemsetAsync(second.data + 1, 0x101, 2, stream));
  OK(cudaMemcpyAsync(pinned, second.data, kBytes, cudaMemcpyDefault, stream));
  OK(cudaLaunchHostFunc(stream, [](void* words) { static_cast<int*>(words)[2] += 1; }, pinned));
  OK(cudaStreamSynchronize(stream));
  REQUIRE(pinned[0] == 78 && pinned[1] == 0x0101 && pinned[2] == 79 && pinned[kWords - 1] == 78);
  OK(cudaFreeHost(pinned));
}

void pageable_memory_is_staged(cudaStream_t stream) {
  Array<int> words(kWords);
  std::vector<int> host(kWords, 5);
  OK(cudaMemcpyAsync(words.data, host.data(), kBytes, cudaMemcpyHostToDevice, stream));
  host.assign(kWords, 6);
  OK(cudaStreamSynchronize(stream));
  REQUIRE(all_are(words.read().data(), 5));
}

void rectangles_leave_their_surroundings() {
  Array<char> wide(4 * 8);
  char narrow[2][4] = {};
  OK(cudaMemset(wide.data, '.', 4 * 8));
  OK(cudaMemcpy2D(wide.data + 9, 8, "ab-cd-", 3, 2, 2, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(wide.data + 7, 8, '|', 1, 4));
  REQUIRE(memcmp(wide.read().data(), ".......|.ab....|.cd....|.......|", 4 * 8) == 0);
  OK(cudaMemcpy2D(narrow, 4, wide.data + 8, 8, 3, 2, cudaMemcpyDeviceToHost));
  REQUIRE(strcmp(narrow[0], ".ab") == 0 && strcmp(narrow[1], ".cd") == 0);
}

void managed_memory_is_seen_by_both() {
  int* words;
  OK(cudaMallocManaged(&words, kBytes));
  for (int i = 0; i < kWords; ++i) words[i] = 4;
  append<<<1, kWords>>>(words, 2);
  OK(cudaDeviceSynchronize());
  REQUIRE(all_are(words, 42));
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, words + 1));
  REQUIRE(attributes.type == cudaMemoryTypeManaged);
  OK(cudaFree(words));
}

void the_device_describes_itself() {
  int device, sms, blocks;
  cudaDeviceProp properties;
  OK(cudaGetDevice(&device));
  OK(cudaGetDeviceProperties(&properties, device));
  OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
  REQUIRE(properties.multiProcessorCount == sms && properties.warpSize == 32);
  REQUIRE(properties.maxThreadsPerBlock == 1024 && properties.sharedMemPerBlock == 48 << 10);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, append, 512, 0));
  REQUIRE(blocks == properties.maxThreadsPerMultiProcessor / 512);
  REQUIRE(strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady") == 0);
}

int main() {
  int least, greatest, priority;
  cudaStream_t urgent, plain;
  OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  OK(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, greatest - 1));
  OK(cudaStreamCreateWithFlags(&plain, cudaStreamNonBlocking));
  OK(cudaStreamGetPriority(urgent, &priority));
  REQUIRE(greatest < least && priority == greatest);
  events_order_streams(urgent, plain);
  the_default_stream_orders_blocking_ones();
  queries_do_not_wait(plain);
  copies_run_in_stream_order(plain);
  pageable_memory_is_staged(plain);
  rectangles_leave_their_surroundings();
  managed_memory_is_seen_by_both();
  the_device_describes_itself();
  return verdict();
}
