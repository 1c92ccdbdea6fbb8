// cuBLAS's GEMMs, as a recorded step notes them. The harness is built without cuBLAS, so its
// handles are plain pointers here and its enumerations are ints.
#include <cstdint>
#include <optional>

#include "channel.h"
#include "interpose.h"
#include "recorder.h"

namespace cuco::harness {
namespace {

// Values of cublasLtMatrixLayoutAttribute_t.
constexpr int kRows = 2, kColumns = 3, kBatch = 5;

// A candidate's libraries are local to it, so RTLD_NEXT does not reach them.
void* library(const std::string& name) {
  const std::string file = name + ".so." + std::to_string(CUDART_VERSION / 1000);
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (handle == nullptr) fail(file + " is called, but is not loaded");
  return handle;
}

template <typename T>
T attribute(void* layout, int which) {
  static const auto get = reinterpret_cast<int (*)(void*, int, void*, size_t, size_t*)>(
      dlsym(library("libcublasLt"), "cublasLtMatrixLayoutGetAttribute"));
  T value = 0;
  size_t written;
  get(layout, which, &value, sizeof value, &written);
  return value;
}

std::optional<Bracket> gemm(size_t m, size_t n, size_t k, size_t batch, cudaStream_t stream) {
  const Work work{.kind = "gemm", .name = "gemm", .gemm = {m, n, k, batch}};
  return std::make_optional<Bracket>(work, stream);
}

std::optional<Bracket> by_layouts(void* a, void* d, cudaStream_t stream) {
  if (!is_recording()) return std::nullopt;
  const size_t m = attribute<uint64_t>(d, kRows), n = attribute<uint64_t>(d, kColumns);
  const size_t m_times_k = attribute<uint64_t>(a, kRows) * attribute<uint64_t>(a, kColumns);
  return gemm(m, n, m ? m_times_k / m : 0, attribute<int32_t>(d, kBatch), stream);
}

std::optional<Bracket> by_handle(void* handle, int m, int n, int k, int batch) {
  if (!is_recording()) return std::nullopt;
  static const auto get_stream = reinterpret_cast<int (*)(void*, cudaStream_t*)>(
      dlsym(library("libcublas"), "cublasGetStream_v2"));
  cudaStream_t stream = nullptr;
  get_stream(handle, &stream);
  return gemm(m, n, k, batch, stream);
}

}  // namespace
}  // namespace cuco::harness

INTERPOSE(library("libcublasLt"), int, cublasLtMatmul,
          (void* handle, void* product, void* alpha, void* a, void* a_layout, void* b,
           void* b_layout, void* beta, void* c, void* c_layout, void* d, void* d_layout,
           void* algorithm, void* workspace, size_t bytes, cudaStream_t stream),
          (handle, product, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout,
           algorithm, workspace, bytes, stream),
          const auto bracket = by_layouts(a_layout, d_layout, stream))

// Every GEMM of the older interface begins alike.
#define GEMM(symbol, parameters, arguments, batch)                                             \
  INTERPOSE(                                                                                   \
      library("libcublas"), int, symbol,                                                       \
      (void* handle, int op_a, int op_b, int m, int n, int k, void* alpha, UNWRAP parameters), \
      (handle, op_a, op_b, m, n, k, alpha, UNWRAP arguments),                                  \
      const auto bracket = by_handle(handle, m, n, k, batch))

#define TYPED_GEMM(symbol)                                                         \
  GEMM(symbol, (void* a, int lda, void* b, int ldb, void* beta, void* c, int ldc), \
       (a, lda, b, ldb, beta, c, ldc), 1)

TYPED_GEMM(cublasSgemm_v2)
TYPED_GEMM(cublasHgemm)
GEMM(cublasGemmEx,
     (void* a, int a_type, int lda, void* b, int b_type, int ldb, void* beta, void* c, int c_type,
      int ldc, int compute, int algorithm),
     (a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algorithm), 1)
GEMM(cublasGemmStridedBatchedEx,
     (void* a, int a_type, int lda, long long a_stride, void* b, int b_type, int ldb,
      long long b_stride, void* beta, void* c, int c_type, int ldc, long long c_stride, int batch,
      int compute, int algorithm),
     (a, a_type, lda, a_stride, b, b_type, ldb, b_stride, beta, c, c_type, ldc, c_stride, batch,
      compute, algorithm),
     batch)
