// Draws a workload's inputs, as the GPU harness does.
#pragma once

#include "cuco_draw.h"

namespace cuco::emu {

void draw_values(const harness::Draw& input, uint64_t key);

}  // namespace cuco::emu
