// What the sketches share. They show that the stage description can express a workload; their
// kernels are as plain as possible and make no claim to speed.
#pragma once

#include "cuco.h"

struct Sketch {
  explicit Sketch(cuco::Context& context)
      : rank(context.rank),
        ranks(context.ranks),
        rows(context.shape("rows")),
        width(context.shape("width")),
        row_bytes(width * sizeof(float)) {}

  const float* matrix(cuco::Context& context, const char* name, int height) const {
    return context.input<float>(name, size_t(height) * width, cuco::normal(0.25f));
  }

  cuco::Buffer output(cuco::Context& context, const char* name, size_t height) const {
    return {reinterpret_cast<char*>(context.output<float>(name, height * width)), height,
            row_bytes};
  }

  const int rank, ranks, rows, width;
  const size_t row_bytes;
};

// A block for each row and a thread for each column.
__global__ void multiply(const float* in, const float* weights, float* out) {
  const int width = blockDim.x;
  float sum = 0;
  for (int k = 0; k < width; ++k)
    sum += in[blockIdx.x * width + k] * weights[k * width + threadIdx.x];
  out[blockIdx.x * width + threadIdx.x] = sum;
}

void multiply_rows(const Sketch& s, const float* in, const float* weights, float* out,
                   cuco::Rows rows, cudaStream_t stream) {
  const size_t first = size_t(rows.first) * s.width;
  multiply<<<rows.count, s.width, 0, stream>>>(in + first, weights, out + first);
}
