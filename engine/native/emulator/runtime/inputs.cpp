#include "inputs.h"

namespace cuco::emu {

[[gnu::flatten]] void draw_values(const harness::Draw& input, uint64_t key) {
  const auto fill = [&]<typename T>(T* data) {
    for (size_t i = 0; i < input.count; ++i)
      data[i] = static_cast<T>(harness::value_at(input, key, i));
  };
  if (input.type == Type::f32) fill(static_cast<float*>(input.data));
  if (input.type == Type::f16) fill(static_cast<__half*>(input.data));
  if (input.type == Type::bf16) fill(static_cast<__nv_bfloat16*>(input.data));
  if (input.type == Type::i32) fill(static_cast<int32_t*>(input.data));
  if (input.type == Type::i8) fill(static_cast<int8_t*>(input.data));
}

}  // namespace cuco::emu
