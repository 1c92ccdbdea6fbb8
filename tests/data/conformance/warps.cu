// Shuffles, votes and reductions among the lanes of a warp.
#include "device.h"

constexpr unsigned kAll = ~0u, kEven = 0x55555555;

__global__ void shuffles() {
  const int lane = threadIdx.x % warpSize;
  EXPECT(__shfl_sync(kAll, threadIdx.x, 5) == threadIdx.x - lane + 5);
  EXPECT(__shfl_sync(kAll, lane, 37) == 5);
  EXPECT(__shfl_sync(kAll, lane, lane - 1) == (lane + 31) % 32);
  EXPECT(__shfl_sync(kAll, lane, 11, 8) == lane / 8 * 8 + 3);
  EXPECT(__shfl_up_sync(kAll, lane, 3) == (lane < 3 ? lane : lane - 3));
  EXPECT(__shfl_up_sync(kAll, lane, 3, 8) == (lane % 8 < 3 ? lane : lane - 3));
  EXPECT(__shfl_down_sync(kAll, lane, 3) == (lane > 28 ? lane : lane + 3));
  EXPECT(__shfl_down_sync(kAll, lane, 3, 8) == (lane % 8 > 4 ? lane : lane + 3));
  EXPECT(__shfl_xor_sync(kAll, lane, 21) == (lane ^ 21));
  EXPECT(__shfl_xor_sync(kAll, lane, 8, 8) == (lane & ~8));
  EXPECT(__shfl_xor_sync(kAll, lane + 0.5f, 1) == (lane ^ 1) + 0.5f);
  EXPECT(__shfl_xor_sync(kAll, lane + 0.1, 1) == (lane ^ 1) + 0.1);
  EXPECT(__shfl_sync(kAll, (1ull << 40) * lane + 7, 3) == (3ull << 40) + 7);
}

__global__ void votes() {
  const int lane = threadIdx.x % warpSize;
  EXPECT(__ballot_sync(kAll, lane % 2 == 0) == kEven);
  EXPECT(__ballot_sync(kAll, lane & 16) == 0xffff0000);
  EXPECT(__any_sync(kAll, lane == 31));
  EXPECT(!__any_sync(kAll, lane == 32));
  EXPECT(__all_sync(kAll, lane < 32));
  EXPECT(!__all_sync(kAll, lane < 31));
  EXPECT(__uni_sync(kAll, lane > 40));
  EXPECT(!__uni_sync(kAll, lane > 4));
  EXPECT(__match_any_sync(kAll, lane / 4) == 0xfu << lane / 4 * 4);
  int all_equal;
  EXPECT(__match_all_sync(kAll, 2.5f, &all_equal) == kAll && all_equal);
  EXPECT(__match_all_sync(kAll, lane, &all_equal) == 0 && !all_equal);
  EXPECT(__activemask() >> lane & 1);
}

__global__ void reductions() {
  const int lane = threadIdx.x % warpSize;
  EXPECT(__reduce_add_sync(kAll, lane) == 496);
  EXPECT(__reduce_min_sync(kAll, lane - 5) == -5);
  EXPECT(__reduce_max_sync(kAll, unsigned(lane - 5)) == ~0u);
  EXPECT(__reduce_or_sync(kAll, 1u << lane / 2) == 0xffff);
  EXPECT(__reduce_and_sync(kAll, lane | 64u) == 64);
  EXPECT(__reduce_xor_sync(kAll, lane < 3 ? 5u : 0u) == 5);
}

__global__ void halves_go_their_own_ways() {
  const int lane = threadIdx.x;
  if (lane % 2 == 0) {
    EXPECT(__shfl_sync(kEven, lane, 6) == 6);
    EXPECT(__ballot_sync(kEven, lane < 8) == 0x55);
  } else {
    EXPECT(__reduce_add_sync(~kEven, lane) == 256);
  }
}

// Warps are cut from a block in the order x, y, z. The last one here has eight lanes.
__global__ void lanes_of_a_flat_block() {
  const int thread = threadIdx.x + blockDim.x * threadIdx.y;
  const unsigned present = thread < 32 ? kAll : 0xff;
  EXPECT(__shfl_sync(present, thread, 0) == thread / 32 * 32);
  EXPECT(__ballot_sync(present, true) == present);
}

__global__ void syncwarp_orders_memory() {
  __shared__ int sums[64];
  const int thread = threadIdx.x, lane = thread % warpSize;
  sums[thread] = lane;
  for (int distance = 16; distance > 0; distance /= 2) {
    __syncwarp();
    if (lane < distance) sums[thread] += sums[thread + distance];
  }
  __syncwarp();
  EXPECT(sums[thread - lane] == 496);
}

int main() {
  shuffles<<<2, 64>>>();
  collect();
  votes<<<1, 64>>>();
  collect();
  reductions<<<1, 64>>>();
  collect();
  halves_go_their_own_ways<<<1, 32>>>();
  collect();
  lanes_of_a_flat_block<<<1, dim3(10, 4)>>>();
  collect();
  syncwarp_orders_memory<<<2, 64>>>();
  collect();
  return verdict();
}
