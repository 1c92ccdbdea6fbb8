// Vector types, and what device code can compute without including anything.
#include <math_constants.h>

#include "device.h"

template <class T>
constexpr bool laid_out(size_t size, size_t alignment) {
  return sizeof(T) == size && alignof(T) == alignment;
}

static_assert(laid_out<char2>(2, 2) && laid_out<uchar3>(3, 1) && laid_out<char4>(4, 4));
static_assert(laid_out<short2>(4, 4) && laid_out<ushort4>(8, 8) && laid_out<dim3>(12, 4));
static_assert(laid_out<int2>(8, 8) && laid_out<uint3>(12, 4) && laid_out<float4>(16, 16));
static_assert(laid_out<double2>(16, 16) && laid_out<double3>(24, 8) &&
              laid_out<ulonglong2>(16, 16));

__global__ void vectors(const float* in, float* out) {
  const int i = threadIdx.x;
  const float4 four = __ldg(reinterpret_cast<const float4*>(in) + i);
  EXPECT(four.x == small(1, 4 * i) && four.w == small(1, 4 * i + 3));
  EXPECT(__ldcv(reinterpret_cast<const float2*>(in) + i).y == small(1, 2 * i + 1));
  __stcg(reinterpret_cast<float4*>(out) + i, make_float4(four.w, four.z, four.y, four.x));
  EXPECT(__ldcs(out + 4 * i + 1) == four.z);
  EXPECT(make_char4(-1, 2, 3, 4).x < 0 && make_uint3(1, 2, 3).z == 3 && dim3(5).z == 1);
}

// `zero` keeps the compiler from working the answers out in the GPU's place.
__global__ void integers(int zero) {
  EXPECT(__popc(zero + 0xf0f) == 8 && __popcll(zero - 1ll) == 64);
  EXPECT(__ffs(zero) == 0 && __ffs(zero + 24) == 4 && __ffsll(zero + (1ll << 40)) == 41);
  EXPECT(__clz(zero) == 32 && __clz(zero + 1) == 31 && __clzll(zero + 1ll) == 63);
  EXPECT(__brev(zero + 6) == 0x60000000 && __brevll(zero + 1) == 1ull << 63);
  EXPECT(__fns(zero + 0b101100, 0, 2) == 3 && __fns(zero + 0b101100, 4, 2) == ~0u);
  EXPECT(__byte_perm(zero + 0x33221100, 0x77665544, 0x0572) == 0x00557722);
  EXPECT(__funnelshift_l(zero + 0xab000000, 0xcd, 40) == 0xcdab);
  EXPECT(__funnelshift_rc(zero + 1, 2, 40) == 2 &&
         __funnelshift_r(zero + 0x100, 1, 8) == 0x01000001);
  EXPECT(__mulhi(zero - 2, 1 << 30) == -1 && __umulhi(zero + ~0u, 16) == 15);
  EXPECT(__umul64hi(zero + ~0ull, 16) == 15 && __mul24(zero + 0x1ffffff, 3) == -3);
  EXPECT(__sad(zero - 3, 4, 10) == 17 && __rhadd(zero + 2, 3) == 3);
  EXPECT(__dp4a(zero + 0x01ff0203, 0x04050607, 100) == 132);
  EXPECT(__dp4a(zero + 0x01ff0203u, 0x04050607u, 100u) == 1412);
  EXPECT(min(zero - 1, 1u) == 1 && max(zero - 1, -2) == -1 && min(size_t(zero), size_t{3}) == 0);
}

__global__ void conversions(float zero) {
  EXPECT(__float2int_rn(zero + 2.5f) == 2 && __float2int_rn(zero + 3.5f) == 4);
  EXPECT(__float2int_rz(zero - 2.7f) == -2 && __float2int_rd(zero - 2.2f) == -3);
  EXPECT(__float2int_ru(zero + 2.2f) == 3 && __float2ll_rn(zero + 0x1p40f) == 1ll << 40);
  EXPECT(__float2int_rn(zero + 1e20f) == 0x7fffffff && __float2uint_rn(zero - 5) == 0);
  EXPECT(__float2int_rn(zero + CUDART_NAN_F) == 0);
  EXPECT(__int2float_rn(int(zero) + 16777217) == 16777216);
  EXPECT(__int2float_ru(int(zero) + 16777217) == 16777218);
  EXPECT(__double2float_rd(zero + 0.1) < 0.1 && __double2float_ru(zero + 0.1) > 0.1);
  EXPECT(__float_as_uint(zero + 1) == 0x3f800000 && __int_as_float(0x7f800000) == CUDART_INF_F);
  EXPECT(__double2hiint(zero + 1.0) == 0x3ff00000 && __hiloint2double(0x40000000, 0) == 2);
}

__device__ bool near(double got, double wanted) { return fabs(got - wanted) < 1e-5; }

__global__ void functions(float two) {
  EXPECT(near(__expf(two), 7.3890561) && near(__logf(two), CUDART_LN2_F) && near(exp2f(two), 4));
  EXPECT(near(__powf(two, 3), 8) && near(__log2f(two), 1) && near(__fdividef(1, two), 0.5));
  EXPECT(near(rsqrtf(two), CUDART_SQRT_HALF_F) && near(rsqrt(8.0 * two), 0.25));
  EXPECT(near(__sinf(two), 0.9092974) && near(__cosf(two), -0.4161468));
  EXPECT(sinpif(two) == 0 && near(cospif(two / 6), 0.5) && near(CUDART_PI_F, 3.1415927));
  EXPECT(near(tanhf(two), 0.9640276) && near(erff(two), 0.9953223));
  EXPECT(near(normcdff(two), 0.9772499) && near(norm3df(two, 3, 6), 7));
  EXPECT(__saturatef(two) == 1 && __saturatef(-two) == 0 && __saturatef(two * NAN) == 0);
  EXPECT(fmaxf(two, NAN) == 2 && max(two, 2.5f) == 2.5f && min(two, 0.1) == 0.1);
  EXPECT(rintf(two + 0.5f) == 2 && roundf(two + 0.5f) == 3 && abs(-two - 0.5f) == 2.5f);
  const float above_one = two / 2 + 0x1p-12f;
  EXPECT(__fmaf_rn(above_one, above_one, -__fmul_rn(above_one, above_one)) == 0x1p-24f);
  float sine, cosine;
  __sincosf(two, &sine, &cosine);
  EXPECT(near(sine, 0.9092974) && near(cosine, -0.4161468));
  for (const long long start = clock64(); clock64() - start < 1000;) __nanosleep(10);
}

int main() {
  Array<float> in(small_numbers<float>(1, 128)), out(128);
  vectors<<<1, 32>>>(in.data, out.data);
  collect();
  integers<<<1, 1>>>(0);
  collect();
  conversions<<<1, 1>>>(0);
  collect();
  functions<<<1, 1>>>(2);
  collect();
  return verdict();
}
