// Matrix products by warps, in each type and shape.
#include <cuda_bf16.h>
#include <mma.h>

#include <type_traits>

#include "device.h"

namespace wmma = nvcuda::wmma;
using wmma::col_major;
using wmma::row_major;

// Every matrix is a corner of a square of this side.
constexpr int kSide = 32;

template <class Layout>
__host__ __device__ int at(int row, int column) {
  return std::is_same_v<Layout, row_major> ? row * kSide + column : column * kSide + row;
}

// c = 2 * a * b + 1 + c, where c is read by rows and written by columns.
template <int kM, int kN, int kK, class Tag, class A, class B, class T, class Sum>
__global__ void multiply(const T* a, const T* b, Sum* c) {
  wmma::fragment<wmma::matrix_a, kM, kN, kK, Tag, A> left;
  wmma::fragment<wmma::matrix_b, kM, kN, kK, Tag, B> right;
  wmma::fragment<wmma::accumulator, kM, kN, kK, Sum> sum, old;
  wmma::fill_fragment(sum, Sum(0.f));
  for (int k = 0; k < kSide; k += kK) {
    wmma::load_matrix_sync(left, a + at<A>(0, k), kSide);
    wmma::load_matrix_sync(right, b + at<B>(k, 0), kSide);
    for (int i = 0; i < left.num_elements; ++i) left.x[i] = left.x[i] + left.x[i];
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::load_matrix_sync(old, c, kSide, wmma::mem_row_major);
  for (int i = 0; i < sum.num_elements; ++i) sum.x[i] += old.x[i] + Sum(1.f);
  wmma::store_matrix_sync(c, sum, kSide, wmma::mem_col_major);
}

template <int kM, int kN, int kK, class T, class Sum, class A, class B, class Tag = T>
void check_product(int line = __builtin_LINE()) {
  Array<T> a(small_numbers<T>(1, kSide * kSide)), b(small_numbers<T>(2, kSide * kSide));
  Array<Sum> c(small_numbers<Sum>(3, kSide * kSide));
  multiply<kM, kN, kK, Tag, A, B><<<1, 32>>>(a.data, b.data, c.data);
  const std::vector<Sum> got = c.read();
  int wrong = 0;
  for (int i = 0; i < kM * kN; ++i) {
    const int row = i / kN, column = i % kN;
    int wanted = 1 + small(3, at<row_major>(row, column));
    for (int k = 0; k < kSide; ++k)
      wanted += 2 * small(1, at<A>(row, k)) * small(2, at<B>(k, column));
    wrong += float(got[at<col_major>(row, column)]) != wanted;
  }
  require(wrong == 0, line);
}

template <class Use, int kM, int kN, int kK, class T, class Layout = row_major>
constexpr int kElements = wmma::fragment<Use, kM, kN, kK, T, Layout>::num_elements;

// One warp fills the tile that the other multiplies.
__global__ void through_shared_memory() {
  __shared__ __align__(32) half tile[16][16];
  __shared__ __align__(32) float product[16][16];
  const int lane = threadIdx.x % 32;
  if (threadIdx.x >= 32) {
    for (int i = lane; i < 256; i += 32) tile[i / 16][i % 16] = float(small(1, i));
  }
#ifndef FAULT
  __syncthreads();
#endif
  if (threadIdx.x >= 32) return;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0);
  wmma::load_matrix_sync(left, tile[0], 16);
  wmma::load_matrix_sync(right, tile[0], 16);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(product[0], sum, 16, wmma::mem_row_major);
  __syncwarp();
  int wanted = 0;
  for (int k = 0; k < 16; ++k) wanted += small(1, lane / 2 * 16 + k) * small(1, 48 + k);
  EXPECT(product[lane / 2][3] == wanted);
  for (int i = 0; i < 8; ++i) {
    EXPECT(sum.x[i] == product[lane / 4 + i / 2 % 2 * 8][lane % 4 * 2 + i % 2 + i / 4 * 8]);
  }
}

__global__ void sizes_and_precision(float fine) {
  static_assert(kElements<wmma::matrix_a, 16, 16, 16, half> == 16);
  static_assert(kElements<wmma::matrix_b, 32, 8, 16, half> == 16);
  static_assert(kElements<wmma::matrix_b, 32, 8, 16, nv_bfloat16> == 4);
  static_assert(kElements<wmma::matrix_a, 16, 16, 16, signed char> == 8);
  static_assert(kElements<wmma::accumulator, 16, 16, 16, half, void> == 8);
  wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32, row_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 8, float> sum;
  wmma::fill_fragment(left, wmma::__float_to_tf32(fine));
  wmma::fill_fragment(right, 1.f);
  wmma::fill_fragment(sum, 0.f);
  wmma::mma_sync(sum, left, right, sum);
  EXPECT(left.num_elements == 4 && sum.x[0] == 8 * (1 + 0x1p-10f));
}

int main() {
  check_product<16, 16, 16, half, float, row_major, col_major>();
  check_product<16, 16, 16, half, half, col_major, row_major>();
  check_product<32, 8, 16, half, float, row_major, row_major>();
  check_product<8, 32, 16, nv_bfloat16, float, col_major, col_major>();
  check_product<16, 16, 16, signed char, int, row_major, col_major>();
  check_product<16, 16, 8, float, float, row_major, row_major, wmma::precision::tf32>();
  through_shared_memory<<<2, 64>>>();
  collect();
  sizes_and_precision<<<1, 32>>>(1 + 0x1.8p-11f);
  collect();
  return verdict();
}
