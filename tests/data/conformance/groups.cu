// Cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "device.h"

namespace cg = cooperative_groups;

__global__ void blocks_and_grids() {
  const cg::thread_block block = cg::this_thread_block();
  const cg::grid_group grid = cg::this_grid();
  EXPECT(block.size() == 24 && block.num_threads() == 24 && block.dim_threads().y == 3);
  EXPECT(block.thread_rank() == threadIdx.x + 4 * threadIdx.y + 12 * threadIdx.z);
  EXPECT(block.group_index().y == blockIdx.y && block.thread_index().z == threadIdx.z);
  EXPECT(grid.num_blocks() == 12 && grid.size() == 288 && grid.dim_blocks().z == 2);
  EXPECT(grid.block_rank() == blockIdx.x + 2 * blockIdx.y + 6 * blockIdx.z);
  EXPECT(grid.thread_rank() == grid.block_rank() * 24 + block.thread_rank());
  EXPECT(cg::this_thread().size() == 1 && cg::this_thread().thread_rank() == 0);
}

template <unsigned kSize>
__global__ void tiles() {
  const cg::thread_block_tile<kSize> tile = cg::tiled_partition<kSize>(cg::this_thread_block());
  const unsigned own = threadIdx.x, rank = own % kSize, first = own - rank;
  EXPECT(tile.size() == kSize && tile.thread_rank() == rank);
  EXPECT(tile.meta_group_rank() == own / kSize && tile.meta_group_size() == blockDim.x / kSize);
  EXPECT(tile.shfl(own, 3) == first + 3);
  EXPECT(tile.shfl_up(own, 2) == (rank < 2 ? own : own - 2));
  EXPECT(tile.shfl_down(own, 2) == (rank + 2 < kSize ? own + 2 : own));
  EXPECT(tile.shfl_xor(own, 3) == (own ^ 3));
  EXPECT(tile.shfl(make_float3(0, 1, own), 1).z == first + 1);
  EXPECT(tile.ballot(rank == 1 || rank == 2) == 6);
  EXPECT(tile.any(own == 1) == (first == 0));
  EXPECT(tile.all(own != 1) == (first != 0));
  EXPECT(tile.match_any(own / 2) == 3u << rank / 2 * 2);
  const auto pair = cg::tiled_partition<2>(tile);
  EXPECT(pair.meta_group_rank() == rank / 2 && pair.meta_group_size() == kSize / 2);
  EXPECT(cg::invoke_one_broadcast(tile, [&] { return own / kSize; }) == own / kSize);
}

template <unsigned kSize>
__global__ void reductions() {
  const auto tile = cg::tiled_partition<kSize>(cg::this_thread_block());
  const int own = threadIdx.x, rank = tile.thread_rank(), first = own - rank;
  EXPECT(cg::reduce(tile, rank, cg::plus<int>()) == kSize * (kSize - 1) / 2);
  EXPECT(cg::reduce(tile, own + 0.5f, cg::less<float>()) == first + 0.5f);
  EXPECT(cg::reduce(tile, own, cg::greater<int>()) == first + kSize - 1);
  EXPECT(cg::reduce(tile, rank, cg::bit_or<int>()) == kSize - 1);
  EXPECT(cg::reduce(tile, rank < 3 ? 2 : 1, [](int a, int b) { return a * b; }) == 8);
  EXPECT(cg::inclusive_scan(tile, rank) == rank * (rank + 1) / 2);
  EXPECT(cg::exclusive_scan(tile, rank + 1) == rank * (rank + 1) / 2);
  EXPECT(cg::inclusive_scan(tile, own, cg::less<int>()) == first);
}

__global__ void partitions() {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const unsigned lane = warp.thread_rank();
  const cg::coalesced_group third = cg::labeled_partition(warp, int(lane % 3));
  EXPECT(third.size() == (lane % 3 < 2 ? 11 : 10) && third.thread_rank() == lane / 3);
  EXPECT(third.shfl(lane, 2) == 6 + lane % 3);
  EXPECT(third.shfl_down(lane, 1) == (lane + 3 < 32 ? lane + 3 : lane));
  EXPECT(third.shfl_up(lane, 1) == (lane < 3 ? lane : lane - 3));
  EXPECT(third.ballot(lane < 9) == 7);
  EXPECT(cg::reduce(third, 1u, cg::plus<unsigned>()) == third.size());
  EXPECT(cg::exclusive_scan(third, 2u) == lane / 3 * 2);
  EXPECT(cg::binary_partition(warp, lane < 5).size() == (lane < 5 ? 5 : 27));
}

// Which lanes arrive together is not promised, and this is right for any choice.
__global__ void keep_odd_threads(int* count, int* kept) {
  if (threadIdx.x % 2 == 0) return;
  const cg::coalesced_group active = cg::coalesced_threads();
  int first = 0;
  if (active.thread_rank() == 0) first = atomicAdd(count, int(active.size()));
  ++kept[active.shfl(first, 0) + active.thread_rank()];
}

__device__ int sum_over(cg::thread_group group, int* room, int value) {
  const int rank = group.thread_rank();
  for (int distance = group.size() / 2; distance > 0; distance /= 2) {
    room[rank] = value;
    group.sync();
    value += room[rank ^ distance];
    cg::sync(group);
  }
  return value;
}

__global__ void groups_of_any_kind() {
  __shared__ int room[64];
  const cg::thread_block block = cg::this_thread_block();
  EXPECT(sum_over(block, room, threadIdx.x) == 2016);
  EXPECT(sum_over(cg::tiled_partition(block, 16), room + threadIdx.x / 16 * 16, 1) == 16);
  block.sync();
  EXPECT(sum_over(cg::tiled_partition<32>(block), room + threadIdx.x / 32 * 32, 2) == 64);
}

__global__ void rotate_across_blocks(int* ring) {
  const cg::grid_group grid = cg::this_grid();
  const int own = grid.thread_rank(), size = grid.size();
  int value = own;
  for (int round = 0; round < 3; ++round) {
    ring[own] = value;
    grid.sync();
    value = ring[(own + 50) % size];
    grid.sync();
  }
  EXPECT(value == (own + 150) % size);
}

int main() {
  blocks_and_grids<<<dim3(2, 3, 2), dim3(4, 3, 2)>>>();
  collect();
  for (auto kernel :
       {tiles<8>, tiles<32>, reductions<4>, reductions<32>, partitions, groups_of_any_kind}) {
    kernel<<<1, 64>>>();
    collect();
  }
  Array<int> count(1), kept(48), ring(4 * 48);
  keep_odd_threads<<<1, 96>>>(count.data, kept.data);
  REQUIRE(kept.read() == std::vector<int>(48, 1));
  void* arguments[] = {&ring.data};
  OK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(rotate_across_blocks), 4, 48, arguments));
  collect();
  return verdict();
}
