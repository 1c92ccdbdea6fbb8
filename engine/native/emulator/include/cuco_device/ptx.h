// The few instructions of inline PTX that are emulated. engine/emulate/ptx.py writes the calls.
#pragma once

#include "bits.h"
#include "math.h"

CUCO_INLINE size_t __cvta_generic_to_shared(const void* at) {
  return cuco::emu::shared_address(at);
}

namespace cuco::emu::ptx {

template <bool kFlushes>
CUCO_INLINE void ex2(float& result, float x) {
  result = kFlushes && x < -126 ? 0 : exp2f(x);
}

template <bool kTransposes, class... Squares>
CUCO_INLINE void ldmatrix(uint32_t row, Squares&... squares) {
  const Registers<uint32_t> loaded = load_squares(row, sizeof...(squares), kTransposes);
  int next = 0;
  ((squares = from_bits<Squares>(loaded.at[next++])), ...);
}

template <bool kIsBf16>
CUCO_INLINE void mma(float& d0, float& d1, float& d2, float& d3, uint32_t a0, uint32_t a1,
                     uint32_t a2, uint32_t a3, uint32_t b0, uint32_t b1, float c0, float c1,
                     float c2, float c3) {
  const Registers<float> d = multiply_16x8x16({a0, a1, a2, a3}, b0, b1, {c0, c1, c2, c3}, kIsBf16);
  d0 = d.at[0], d1 = d.at[1], d2 = d.at[2], d3 = d.at[3];
}

}  // namespace cuco::emu::ptx
