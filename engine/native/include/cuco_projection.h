// out[rows][width] = in[rows][depth] * weights[width][depth]^T in bf16, on tensor cores.
// A workload that includes this needs `libraries = ["cublas"]`.
#pragma once

#include <cublasLt.h>

#include <cstring>

#include "cuco.h"

namespace cuco {

// How many SMs a GEMM should plan for, so that `spare` are left to communication. cuBLAS plans for
// a whole GPU otherwise, and a GEMM that finds one SM taken needs a second wave.
inline int sms_leaving(int spare) {
  int device, sms;
  CUCO_CHECK(cudaGetDevice(&device));
  CUCO_CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
  return std::max(sms / 2, sms - spare);
}

// cuBLAS loads a GEMM kernel when it first picks it, and loading waits for every running kernel.
// In the middle of a step that deadlocks with a rank on the same GPU that is waiting for this
// one. So a kernel is picked for each band of row counts, and loaded, during set-up.
class Projection {
 public:
  using bf16 = __nv_bfloat16;

  Projection(Context& context, int width, int depth, int most_rows)
      : width(width),
        depth(depth),
        workspace(context.scratch<char>(kWorkspaceBytes)),
        bands(bands_up_to(most_rows)) {
    if (std::min({width, depth, most_rows}) < 1) {
      throw std::invalid_argument("a GEMM needs at least one row and one column");
    }
    const cublasOperation_t transpose = CUBLAS_OP_T;
    CUCO_CHECK(cublasLtCreate(&blas));
    CUCO_CHECK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    CUCO_CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                              sizeof transpose));
  }

  ~Projection() {
    cublasLtMatmulDescDestroy(product);
    cublasLtDestroy(blas);
  }

  Projection(const Projection&) = delete;

  // Plans for `sms` multiprocessors, or for all if 0. The buffers' contents do not matter.
  void prepare(int sms, const bf16* in, const bf16* weights, bf16* out) {
    CUCO_CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, &sms,
                                              sizeof sms));
    for (auto band = bands.begin(); band != bands.end(); ++band) {
      band->algorithm = best_for(band->most_rows);
      const bool is_loaded = std::any_of(bands.begin(), band, [&](const Band& earlier) {
        return std::memcmp(&earlier.algorithm, &band->algorithm, sizeof band->algorithm) == 0;
      });
      if (!is_loaded) launch(band->algorithm, in, weights, out, 1, nullptr);
    }
    CUCO_CHECK(cudaStreamSynchronize(nullptr));
  }

  void operator()(const bf16* in, const bf16* weights, bf16* out, int rows, cudaStream_t stream) {
    const auto band = std::find_if(bands.begin(), bands.end() - 1,
                                   [&](const Band& each) { return rows <= each.most_rows; });
    launch(band->algorithm, in, weights, out, rows, stream);
  }

 private:
  static constexpr int kNarrowestBand = 128;
  static constexpr int kBandsPerDoubling = 8;
  static constexpr size_t kWorkspaceBytes = 32 << 20;

  struct Band {
    int most_rows;
    cublasLtMatmulAlgo_t algorithm;
  };

  // Bands end at multiples of 128 rows up to 2048, of 256 up to 4096, of 512 up to 8192, and so
  // on. That keeps set-up short, and a large GEMM within an eighth of the size planned for.
  static std::vector<Band> bands_up_to(long most_rows) {
    const long last = (most_rows + kNarrowestBand - 1) / kNarrowestBand * kNarrowestBand;
    std::vector<Band> bands;
    for (long edge = 0, step = kNarrowestBand; edge < last;) {
      if (edge == 2 * kBandsPerDoubling * step) step *= 2;
      edge = std::min(edge + step, last);
      bands.push_back({static_cast<int>(edge), {}});
    }
    return bands;
  }

  // To column-major cuBLAS, a row-major matrix is its own transpose.
  struct Matrix : cublasLtMatrixLayoutOpaque_t {
    Matrix(int rows, int columns) {
      CUCO_CHECK(cublasLtMatrixLayoutInit(this, CUDA_R_16BF, columns, rows, columns));
    }
  };

  cublasLtMatmulAlgo_t best_for(int rows) {
    Matrix weights(width, depth), in(rows, depth), out(rows, width);
    const uint32_t sums_in_float = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    cublasLtMatmulPreferenceOpaque_t wishes;
    CUCO_CHECK(cublasLtMatmulPreferenceInit(&wishes));
    CUCO_CHECK(cublasLtMatmulPreferenceSetAttribute(
        &wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceBytes, sizeof(size_t)));
    CUCO_CHECK(cublasLtMatmulPreferenceSetAttribute(
        &wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &sums_in_float, sizeof(uint32_t)));
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    CUCO_CHECK(cublasLtMatmulAlgoGetHeuristic(blas, product, &weights, &in, &out, &out, &wishes, 1,
                                              &best, &found));
    if (found == 0) throw std::runtime_error("cuBLAS has no bf16 GEMM for this shape and card");
    return best.algo;
  }

  void launch(const cublasLtMatmulAlgo_t& algorithm, const bf16* in, const bf16* weights, bf16* out,
              int rows, cudaStream_t stream) {
    Matrix a(width, depth), b(rows, depth), c(rows, width);
    const float one = 1, zero = 0;
    CUCO_CHECK(cublasLtMatmul(blas, product, &one, weights, &a, in, &b, &zero, out, &c, out, &c,
                              &algorithm, workspace, kWorkspaceBytes, stream));
  }

  const int width, depth;
  char* const workspace;
  std::vector<Band> bands;
  cublasLtHandle_t blas;
  cublasLtMatmulDesc_t product;
};

}  // namespace cuco
