#pragma once

#include <cuda_runtime.h>

#include "sizes.h"

void scale(const float* from, float* to, int count, cudaStream_t stream);
