// A row-parallel layer: every rank has a partial result for all shares, and keeps the sum of one.
// The schedule owns its buffers, which come from cudaMalloc, and defines its methods out of line.
#include "cuco.h"

struct Tensors {
  explicit Tensors(cuco::Context& context)
      : share(context.shape("share")),
        total(share * context.ranks),
        depth(context.shape("depth")),
        x(context.input<__half>("x", total, cuco::uniform(-1, 1))),
        coefficients(context.input<float>("coefficients", depth, cuco::uniform(-1, 1))),
        y(context.output<__half>("y", share)) {}

  const size_t share, total;
  const int depth;
  const __half* const x;
  const float* const coefficients;
  __half* const y;
};

__global__ void polynomial(const __half* x, const float* coefficients, int depth, __half* partial,
                           size_t count) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float value = 0;
  for (int k = 0; k < depth; ++k) value = value * __half2float(x[i]) + coefficients[k];
  partial[i] = __float2half(value);
}

__global__ void leaky_relu(const __half* summed, __half* y, size_t count) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float value = __half2float(summed[i]);
  y[i] = __float2half(value > 0 ? value : 0.25f * value);
}

class Layer {
 public:
  Layer(cuco::Context& context, Tensors& tensors);
  ~Layer();
  void step(cudaStream_t stream);

 private:
  static unsigned blocks(size_t count) { return (count + 255) / 256; }

  Tensors& t;
  ncclComm_t comm;
  __half* partial = nullptr;
  __half* summed = nullptr;
};

Layer::Layer(cuco::Context& context, Tensors& tensors) : t(tensors), comm(context.comm) {
  CUCO_CHECK(cudaMalloc(&partial, t.total * sizeof(__half)));
  CUCO_CHECK(cudaMalloc(&summed, t.share * sizeof(__half)));
}

Layer::~Layer() {
  cudaFree(partial);
  cudaFree(summed);
}

void Layer::step(cudaStream_t stream) {
  polynomial<<<blocks(t.total), 256, 0, stream>>>(t.x, t.coefficients, t.depth, partial, t.total);
  const ncclResult_t result =
      ncclReduceScatter(partial, summed, t.share, ncclHalf, ncclSum, comm, stream);
  if (result != ncclSuccess) throw std::runtime_error("ncclReduceScatter(...) failed");
  leaky_relu<<<blocks(t.share), 256, 0, stream>>>(summed, t.y, t.share);
}

CUCO_WORKLOAD(Tensors, Layer)
