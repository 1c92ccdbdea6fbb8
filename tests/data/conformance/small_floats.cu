// Half, bfloat16 and floats of 8 bits.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cuda/std/limits>

#include "device.h"

static_assert(sizeof(half) == 2 && alignof(half2) == 4 && sizeof(nv_bfloat162) == 4);

__device__ unsigned bits(half x) { return __half_as_ushort(x); }
__device__ unsigned bits(nv_bfloat16 x) { return __bfloat16_as_ushort(x); }

__global__ void rounding() {
  EXPECT(bits(__float2half(1)) == 0x3c00 && bits(__float2half(-0.f)) == 0x8000);
  EXPECT(bits(__float2half(2049)) == 0x6800 && bits(__float2half(2051)) == 0x6802);
  EXPECT(bits(__float2half_rz(2051)) == 0x6801 && bits(__float2half_ru(2049)) == 0x6801);
  EXPECT(bits(__float2half_rd(-2049)) == 0xe801 && bits(__float2half_rz(1e9f)) == 0x7bff);
  EXPECT(bits(__float2half(65519)) == 0x7bff && bits(__float2half(65520)) == 0x7c00);
  EXPECT(bits(__float2half(0x1p-25f)) == 0 && bits(__float2half(0x1.8p-24f)) == 2);
  EXPECT(bits(__double2half(2049.0000001)) == 0x6801 && bits(__int2half_rn(2051)) == 0x6802);
  EXPECT(__half2int_rn(half(2.5f)) == 2 && __half2int_rd(half(-2.5f)) == -3);
  EXPECT(__hisnan(__float2half(NAN)) && __hisinf(__float2half(-INFINITY)) == -1);
  EXPECT(bits(__float2bfloat16(257)) == 0x4380 && bits(__float2bfloat16(259)) == 0x4382);
  EXPECT(bits(__float2bfloat16_rz(259)) == 0x4381 && bits(__float2bfloat16(3.4e38f)) == 0x7f80);
  EXPECT(bits(CUDART_MAX_NORMAL_FP16) == 0x7bff && bits(CUDART_ONE_BF16) == 0x3f80);
}

// Every 61st pattern, which takes in the smallest and largest exponents.
__global__ void round_trips() {
  const unsigned short pattern = (blockIdx.x * blockDim.x + threadIdx.x) * 61;
  const float from_half = __half2float(__ushort_as_half(pattern));
  const float from_bfloat = __bfloat162float(__ushort_as_bfloat16(pattern));
  EXPECT(isnan(from_half) ? (pattern & 0x7fff) > 0x7c00 : bits(half(from_half)) == pattern);
  EXPECT(isnan(from_bfloat) || __float_as_uint(from_bfloat) == unsigned(pattern) << 16);
  if (pattern < 0x400) EXPECT(from_half == pattern * 0x1p-24f);
}

template <class T>
__global__ void arithmetic(T two, T three, T large) {
  const T nan = T(NAN), one = T(1.f);
  EXPECT(float(two + three) == 5 && float(two - three) == -1 && float(-two * three) == -6);
  EXPECT(float(three / two) == 1.5f && float(__hfma(two, three, one)) == 7);
  EXPECT(large + one == large && large + two > large);
  EXPECT(float(__hfma_relu(two, -three, one)) == 0 && __hadd_sat(two, three) == one);
  EXPECT(__hmax(two, nan) == two && __hisnan(__hmax_nan(two, nan)) && __hmin(two, three) == two);
  EXPECT(!__hlt(two, nan) && __hltu(two, nan) && !__hne(two, nan) && two != nan);
  EXPECT(__habs(-two) == two && hfloor(three / two) == one && hrint(three / two) == two);
  EXPECT(fabsf(float(hexp(one)) - 2.718f) < 0.02f && fabsf(float(hrsqrt(two)) - 0.707f) < 0.01f);
  EXPECT(::__hadd(two / three, two / three) > one);
  using Limits = cuda::std::numeric_limits<T>;
  EXPECT(Limits::epsilon() * large == two && Limits::lowest() == -Limits::max());
  EXPECT(!__hisinf(Limits::max()) &&
         Limits::max() * (one + Limits::epsilon()) == Limits::infinity());
  T sum = two;
  sum += three;
  sum *= two;
  EXPECT(float(sum++) == 10 && float(sum) == 11 && int(sum) == 11);
  EXPECT(float(__shfl_xor_sync(~0u, T(float(threadIdx.x)), 1)) == (threadIdx.x ^ 1));
}

template <class Pair>
__device__ bool holds(Pair pair, float low, float high) {
  return __low2float(pair) == low && __high2float(pair) == high;
}

template <class Pair>
__global__ void pairs(Pair a, Pair b, Pair* total) {
  EXPECT(holds(a, 1, 6) && float(a.x) == 1 && holds(__lowhigh2highlow(a), 6, 1));
  EXPECT(holds(a + b, 3, 9) && holds(__hmul2(a, b), 2, 18) && holds(__h2div(a, b), 0.5f, 2));
  EXPECT(holds(__hfma2(a, b, a), 3, 24) && holds(__hmax2(a, b), 2, 6));
  EXPECT(holds(__hlt2(a, b), 1, 0) && !__hblt2(a, b) && __hgt2_mask(a, b) == 0xffff0000);
  EXPECT(holds(__shfl_down_sync(~0u, a, 1), 1, 6));
  atomicAdd(total, a);
}

template <class Pair>
void check_pairs(Pair a, Pair b) {
  Array<Pair> total(1);
  pairs<<<1, 32>>>(a, b, total.data);
  collect();
  REQUIRE(float(total.read()[0].x) == 32 && float(total.read()[0].y) == 192);
}

// Eight values in one access, through shared memory, as real kernels move them.
__global__ void packed(const half* in) {
  __shared__ __align__(16) half staged[32 * 8];
  reinterpret_cast<uint4*>(staged)[threadIdx.x] =
      __ldg(reinterpret_cast<const uint4*>(in) + threadIdx.x);
  __syncthreads();
  const int first = (31 - threadIdx.x) * 8;
  const float4 raw = *reinterpret_cast<float4*>(staged + first);
  const float2 last = __half22float2(reinterpret_cast<const half2*>(&raw)[3]);
  EXPECT(last.x == small(1, first + 6) && last.y == small(1, first + 7));
}

__global__ void eight_bits(float large) {
  EXPECT(__nv_fp8_e4m3(1.f).__x == 0x38 && __nv_fp8_e5m2(-1.f).__x == 0xbc);
  EXPECT(float(__nv_fp8_e4m3(17.f)) == 16 && float(__nv_fp8_e4m3(half(19.f))) == 20);
  EXPECT(float(__nv_fp8_e4m3(large)) == 448 && float(__nv_fp8_e5m2(-large)) == -57344);
  EXPECT(__nv_cvt_float_to_fp8(large, __NV_NOSAT, __NV_E5M2) == 0x7c);
  EXPECT(__nv_cvt_float2_to_fp8x2({0x1p-9f, 2}, __NV_SATFINITE, __NV_E4M3) == 0x4001);
  EXPECT(float(half(__nv_cvt_fp8_to_halfraw(0x81, __NV_E4M3))) == -0x1p-9f);
  EXPECT(__nv_fp8x4_e4m3(make_float4(1, 2, 3, 4)).__x == 0x48444038);
}

int main() {
  rounding<<<1, 1>>>();
  collect();
  round_trips<<<17, 64>>>();
  collect();
  arithmetic<half><<<1, 32>>>(2.f, 3.f, 2048.f);
  collect();
  arithmetic<nv_bfloat16><<<1, 32>>>(2.f, 3.f, 256.f);
  collect();
  check_pairs(__floats2half2_rn(1, 6), __float22half2_rn({2, 3}));
  check_pairs(__floats2bfloat162_rn(1, 6), __float22bfloat162_rn({2, 3}));
  Array<half> values(small_numbers<half>(1, 32 * 8));
  packed<<<1, 32>>>(values.data);
  collect();
  eight_bits<<<1, 1>>>(1e6f);
  collect();
  return verdict();
}
