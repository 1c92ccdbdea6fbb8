// Atomics, and the ways of handing data over with them and with fences.
#include <cuda_bf16.h>

#include <cuda/atomic>

#include "device.h"

constexpr int kBlocks = 4, kThreads = 64, kAll = kBlocks * kThreads;

// `call` returns what was there before.
#define CHANGES(T, before, call, after)    \
  do {                                     \
    T* at = reinterpret_cast<T*>(scratch); \
    *at = T(before);                       \
    EXPECT(call == T(before));             \
    EXPECT(*at == T(after));               \
  } while (false)

__global__ void each_operation(unsigned long long* scratch) {
  using Long = long long;
  using Wide = unsigned long long;
  CHANGES(int, 5, atomicAdd(at, -7), -2);
  CHANGES(Wide, ~0u, atomicAdd_system(at, 1), 1ull << 32);
  CHANGES(float, 1.5f, atomicAdd(at, 2), 3.5f);
  CHANGES(double, 0.25, atomicAdd_block(at, 0.5), 0.75);
  CHANGES(half, 1.5f, atomicAdd(at, half(2.f)), 3.5f);
  CHANGES(nv_bfloat16, 1.5f, atomicAdd(at, nv_bfloat16(2.f)), 3.5f);
  CHANGES(unsigned, 5, atomicSub(at, 7), -2);
  CHANGES(float, 5, atomicExch(at, 7), 7);
  CHANGES(int, 5, atomicMin(at, -1), -1);
  CHANGES(unsigned, 5, atomicMin(at, ~0u), 5);
  CHANGES(Long, -5, atomicMax(at, 1ll << 40), 1ll << 40);
  CHANGES(unsigned, 12, atomicAnd(at, 10), 8);
  CHANGES(int, 12, atomicOr(at, 10), 14);
  CHANGES(Wide, 12, atomicXor(at, 10), 6);
  CHANGES(unsigned, 4, atomicInc(at, 5), 5);
  CHANGES(unsigned, 5, atomicInc(at, 5), 0);
  CHANGES(unsigned, 5, atomicDec(at, 5), 4);
  CHANGES(unsigned, 0, atomicDec(at, 5), 5);
  CHANGES(unsigned, 9, atomicDec(at, 5), 5);
  CHANGES(int, 5, atomicCAS(at, 5, 7), 7);
  CHANGES(Wide, 5, atomicCAS(at, 6, 7), 5);
}

__global__ void each_method(unsigned long long* scratch) {
  CHANGES(int, 5, cuda::atomic_ref<int>(*at).load(), 5);
  CHANGES(int, 5, cuda::atomic_ref<int>(*at).exchange(6), 6);
  CHANGES(int, 5, cuda::atomic_ref<int>(*at).fetch_sub(6), -1);
  CHANGES(int, 5, cuda::atomic_ref<int>(*at).fetch_min(-6), -6);
  CHANGES(int, 5, cuda::atomic_ref<int>(*at).fetch_max(6), 6);
  CHANGES(int, 5, cuda::atomic_ref<int>(*at).fetch_xor(6), 3);
  CHANGES(int, 5, cuda::std::atomic_ref<int>(*at)++, 6);
  CHANGES(float, 5, cuda::atomic_ref<float>(*at).fetch_add(0.5f), 5.5f);
  cuda::atomic_ref<unsigned long long, cuda::thread_scope_device> word(*scratch);
  word = 5;
  unsigned long long expected = 4;
  EXPECT(!word.compare_exchange_strong(expected, 9) && expected == 5);
  EXPECT(word.compare_exchange_strong(expected, 9, cuda::memory_order_acq_rel));
  EXPECT((word += 2) == 11 && word == 11);
}

__global__ void each_builtin(unsigned long long* scratch) {
  CHANGES(int, 5, __nv_atomic_load_n(at, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_SYSTEM), 5);
  CHANGES(int, 5, __nv_atomic_fetch_add(at, 2, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_DEVICE), 7);
  CHANGES(int, 5, __nv_atomic_exchange_n(at, 2, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_BLOCK), 2);
  __nv_atomic_store_n(scratch, 9, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_DEVICE);
  __nv_atomic_thread_fence(__NV_ATOMIC_SEQ_CST, __NV_THREAD_SCOPE_DEVICE);
  EXPECT(*scratch == 9);
}

__global__ void take_tickets(int* next, int* holders, float* greatest) {
  __shared__ int in_block, first;
  if (threadIdx.x == 0) in_block = 0;
  __syncthreads();
  const int own = atomicAdd_block(&in_block, 1);
  __syncthreads();
  if (threadIdx.x == 0) first = atomicAdd(next, in_block);
  __syncthreads();
  ++holders[first + own];
  int* bits = reinterpret_cast<int*>(greatest);
  for (int seen = 0, tried = -1; seen != tried;) {
    tried = seen;
    seen = atomicCAS(bits, tried, __float_as_int(fmaxf(__int_as_float(tried), first + own)));
  }
}

__global__ void last_block_sums(int* parts, unsigned* arrived) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    is_last = atomicInc(arrived, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) EXPECT(parts[threadIdx.x] == threadIdx.x + 1);
}

// Whichever block starts first sends, so the other never waits for one that is not running.
template <bool kVolatile>
__global__ void hand_over(int* ticket, int* flag, int* message) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  volatile int* raised = flag;
  if (atomicAdd(ticket, 1) == 0) {
    *message = 42;
    if (kVolatile) __threadfence(), *raised = 1;
    if (!kVolatile) ready.store(1, cuda::memory_order_release);
    return;
  }
  while (!(kVolatile ? *raised : ready.load(cuda::memory_order_acquire))) __nanosleep(20);
  if (kVolatile) __threadfence();
  EXPECT(*message == 42);
}

using Lock = cuda::atomic<int, cuda::thread_scope_device>;

__global__ void count_under_a_lock(Lock* lock, int* count) {
  if (threadIdx.x % warpSize != 0) return;
  while (lock->exchange(1, cuda::memory_order_relaxed)) lock->wait(1, cuda::memory_order_relaxed);
  cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
  ++*count;
  lock->store(0, cuda::memory_order_release);
  lock->notify_all();
}

void tickets_are_unique() {
  Array<int> next(1), holders(kAll);
  Array<float> greatest(1);
  take_tickets<<<kBlocks, kThreads>>>(next.data, holders.data, greatest.data);
  REQUIRE(holders.read() == std::vector<int>(kAll, 1));
  REQUIRE(greatest.read()[0] == kAll - 1);
}

void data_is_handed_over() {
  Array<int> words(kBlocks + 8);
  Array<unsigned> arrived(1);
  last_block_sums<<<kBlocks, kThreads>>>(words.data + 8, arrived.data);
  collect();
  hand_over<true><<<2, 1>>>(words.data, words.data + 1, words.data + 2);
  collect();
  hand_over<false><<<2, 1>>>(words.data + 3, words.data + 4, words.data + 5);
  collect();
  count_under_a_lock<<<kBlocks, kThreads>>>(reinterpret_cast<Lock*>(words.data + 6),
                                            words.data + 7);
  REQUIRE(words.read()[7] == kAll / 32);
}

int main() {
  Array<unsigned long long> scratch(1);
  each_operation<<<1, 1>>>(scratch.data);
  collect();
  each_method<<<1, 1>>>(scratch.data);
  collect();
  each_builtin<<<1, 1>>>(scratch.data);
  collect();
  tickets_are_unique();
  data_is_handed_over();
  return verdict();
}
