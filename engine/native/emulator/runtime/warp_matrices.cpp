// ldmatrix and mma.sync. Of each square of 8 by 8, lane n holds row n / 4, and the two columns from
// n % 4 * 2.
#include <bit>
#include <cmath>
#include <cstring>

#include "findings.h"
#include "grid.h"

namespace cuco::emu {
namespace {

struct SquareLoad {
  uint16_t row[8];  // row n % 8 of square n / 8, which lane n reads for the whole warp
  Registers<uint32_t> loaded;
};

template <bool kTransposes>
void spread_squares(void* const* lanes) {
  const auto of = [&](int lane) { return static_cast<SquareLoad*>(lanes[lane]); };
  for (int lane = 0; lane < 32; ++lane) {
    const int row = lane / 4, column = lane % 4 * 2;
    for (int square = 0; square < 4; ++square) {
      const auto at = [&](int i, int j) -> uint32_t {
        return kTransposes ? of(square * 8 + j)->row[i] : of(square * 8 + i)->row[j];
      };
      of(lane)->loaded.at[square] = at(row, column) | at(row, column + 1) << 16;
    }
  }
}

struct WarpProduct {
  uint32_t a[4], b[2];
  Registers<float> sums;
};

static_assert(sizeof(Meeting::operands) >= std::max(sizeof(SquareLoad), sizeof(WarpProduct)));

float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

float from_half(uint16_t bits) {
  const uint32_t size = (bits & 0x7fff) << 13;
  const float value = std::bit_cast<float>(size >= 0x1f << 23 ? size | 0xff << 23 : size);
  return value * (bits >> 15 ? -0x1p112f : 0x1p112f);
}

template <float kWiden(uint16_t)>
void multiply_shares(void* const* lanes) {
  using Row = float __attribute__((vector_size(32)));
  float a[16][16];
  Row b[16];
  for (int lane = 0; lane < 32; ++lane) {
    const WarpProduct& own = *static_cast<WarpProduct*>(lanes[lane]);
    for (int half = 0; half < 2; ++half) {
      const int row = lane / 4, k = lane % 4 * 2 + half, shift = 16 * half;
      for (int i = 0; i < 4; ++i) a[row + i % 2 * 8][k + i / 2 * 8] = kWiden(own.a[i] >> shift);
      for (int i = 0; i < 2; ++i) b[k + i * 8][row] = kWiden(own.b[i] >> shift);
    }
  }
  for (int row = 0; row < 16; ++row) {
    Row sum = {};
#pragma GCC unroll 16
    for (int k = 0; k < 16; ++k) sum += a[row][k] * b[k];
    for (int column = 0; column < 8; ++column) {
      WarpProduct& owner = *static_cast<WarpProduct*>(lanes[row % 8 * 4 + column / 2]);
      owner.sums.at[row / 8 * 2 + column % 2] += sum[column];
    }
  }
}

}  // namespace

uint32_t shared_address(const void* at) {
  CUCO_CALLED();
  const Allocation* shared = device_thread().block->shared;
  if (shared == nullptr || allocation_at(at) != shared) {
    stop("misuse", "__cvta_generic_to_shared is given an address outside shared memory");
  }
  return static_cast<const char*>(at) - shared->data;
}

Registers<uint32_t> load_squares(uint32_t row_address, int squares, bool transposes) {
  CUCO_CALLED();
  Thread& thread = device_thread();
  SquareLoad& load = *new (thread.meeting.operands) SquareLoad{};
  if (thread.lane() < 8 * squares) {
    const Allocation* shared = thread.block->shared;
    if (shared == nullptr || row_address + sizeof load.row > shared->bytes) {
      stop("out-of-range", "a row of ldmatrix is outside shared memory");
    }
    if (row_address % sizeof load.row != 0) stop("crash", "a row of ldmatrix is misaligned");
    program_access(shared->data + row_address, sizeof load.row, {false});
    memcpy(load.row, shared->data + row_address, sizeof load.row);
  }
  in_unison("ldmatrix", transposes ? spread_squares<true> : spread_squares<false>);
  return load.loaded;
}

Registers<float> multiply_16x8x16(Registers<uint32_t> a, uint32_t b0, uint32_t b1,
                                  Registers<float> c, bool is_bf16) {
  CUCO_CALLED();
  Thread& thread = device_thread();
  const WarpProduct& product =
      *new (thread.meeting.operands) WarpProduct{{a.at[0], a.at[1], a.at[2], a.at[3]}, {b0, b1}, c};
  in_unison("mma.sync", is_bf16 ? multiply_shares<from_bf16> : multiply_shares<from_half>);
  thread.block->work.flops += 2 * 16 * 8 * 16 / 32;
  return product.sums;
}

}  // namespace cuco::emu
