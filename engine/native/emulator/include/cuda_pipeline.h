// Asynchronous copies into shared memory. cuda::pipeline and nvcuda::experimental are not emulated.
#pragma once

#include "cuda_pipeline_primitives.h"
