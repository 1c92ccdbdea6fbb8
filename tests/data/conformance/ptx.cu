// The instructions of inline PTX that the emulator knows.
#include <cuda_bf16.h>

#include <type_traits>

#include "device.h"

// a is [16][16]. b is [8][16], or with kTransposed [16][8].
template <class T, bool kTransposed>
__global__ void product() {
  __shared__ alignas(16) T a[16 * 16], b[8 * 16];
  const int lane = threadIdx.x;
  for (int i = lane; i < 16 * 16; i += 32) a[i] = T(float(small(1, i)));
  for (int i = lane; i < 8 * 16; i += 32) b[i] = T(float(small(2, i)));
#ifndef FAULT
  __syncwarp();
#endif
  const unsigned a_row = __cvta_generic_to_shared(a + lane % 16 * 16 + lane / 16 * 8);
  const unsigned b_row = __cvta_generic_to_shared(
      b + (kTransposed ? lane % 16 * 8 : lane % 8 * 16 + lane / 8 % 2 * 8));
  unsigned x[4], y[2];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];\n"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(a_row)
               : "memory");
  if (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.shared.b16 {%0,%1}, [%2];"
                 : "=r"(y[0]), "=r"(y[1])
                 : "r"(b_row));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%1, %0}, [%2];"
                 : "=r"(y[1]), "=r"(y[0])
                 : "r"(b_row));
  }

  float sum[4] = {0, 1, 2, 3};
#define MULTIPLY(types)                                                               \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." types                         \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])               \
               : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]))
  if (std::is_same_v<T, half>) {
    MULTIPLY("f16.f16");
  } else {
    MULTIPLY("bf16.bf16");
  }
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
    int wanted = i;
    for (int k = 0; k < 16; ++k) {
      wanted += small(1, row * 16 + k) * small(2, kTransposed ? k * 8 + column : column * 16 + k);
    }
    EXPECT(sum[i] == wanted);
  }
}

__global__ void powers(float tiny) {
  float kept, flushed, usual;
  asm("ex2.approx.f32 %0, %1;" : "=f"(kept) : "f"(tiny));
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(flushed) : "f"(tiny));
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(usual) : "f"((tiny + 131) / 2));
  EXPECT(kept > 0 && flushed == 0 && fabsf(usual - sqrtf(2)) < 1e-6f);
}

int main() {
  product<half, false><<<1, 32>>>();
  product<half, true><<<1, 32>>>();
  product<nv_bfloat16, false><<<1, 32>>>();
  product<nv_bfloat16, true><<<1, 32>>>();
  collect();
  powers<<<1, 1>>>(-130);
  collect();
  return verdict();
}
