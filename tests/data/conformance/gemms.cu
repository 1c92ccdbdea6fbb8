// Matrix products by cuBLAS and cuBLASLt.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include <cstring>

#include "device.h"

// Each matrix is a corner of a square, so that every leading dimension exceeds its line.
constexpr int kM = 24, kN = 8, kK = 16, kSide = 32, kSquare = kSide * kSide;
constexpr cublasOperation_t kAsIs = CUBLAS_OP_N, kTurned = CUBLAS_OP_T;

// What a call should have done to c, which holds two squares.
struct Wanted {
  cublasOperation_t op_a = kAsIs, op_b = kAsIs;
  int alpha = 1, beta = 0, batches = 1;
  bool bias_and_relu = false;

  int at(int index) const {
    const int row = index % kSide, column = index % kSquare / kSide,
              first = index / kSquare * kSquare;
    if (row >= kM || column >= kN || index / kSquare >= batches) return small(3, index);
    int sum = beta * small(3, index);
    for (int k = 0; k < kK; ++k) {
      sum += alpha * small(1, first + (op_a == kAsIs ? k * kSide + row : row * kSide + k)) *
             small(2, first + (op_b == kAsIs ? column * kSide + k : k * kSide + column));
    }
    return bias_and_relu ? max(0, sum + small(4, row)) : sum;
  }
};

template <class In, class Out = In>
struct Matrices {
  Array<In> a{small_numbers<In>(1, 2 * kSquare)}, b{small_numbers<In>(2, 2 * kSquare)};
  Array<Out> c{small_numbers<Out>(3, 2 * kSquare)};

  void check(const Wanted& wanted, int line = __builtin_LINE()) const {
    const std::vector<Out> got = c.read();
    int wrong = 0;
    for (int i = 0; i < 2 * kSquare; ++i) wrong += float(got[i]) != wanted.at(i);
    require(wrong == 0, line);
  }
};

template <class T>
void typed(cublasHandle_t handle, auto gemm, cublasOperation_t op_a, cublasOperation_t op_b) {
  const Matrices<T> m;
  const T alpha = 2.f, beta = -1.f;
  OK(gemm(handle, op_a, op_b, kM, kN, kK, &alpha, m.a.data, kSide, m.b.data, kSide, &beta, m.c.data,
          kSide));
  m.check({op_a, op_b, 2, -1});
}

template <class In, class Out, class Scale>
void mixed(cublasHandle_t handle, cudaDataType in, cudaDataType out, cublasComputeType_t compute) {
  const Matrices<In, Out> one, two;
  const Scale alpha = 1, beta = 0;
  OK(cublasGemmEx(handle, kTurned, kAsIs, kM, kN, kK, &alpha, one.a.data, in, kSide, one.b.data, in,
                  kSide, &beta, one.c.data, out, kSide, compute, CUBLAS_GEMM_DEFAULT));
  one.check({.op_a = kTurned});
  OK(cublasGemmStridedBatchedEx(handle, kTurned, kAsIs, kM, kN, kK, &alpha, two.a.data, in, kSide,
                                kSquare, two.b.data, in, kSide, kSquare, &beta, two.c.data, out,
                                kSide, kSquare, 2, compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
  two.check({.op_a = kTurned, .batches = 2});
}

void batches_by_pointer(cublasHandle_t handle) {
  const Matrices<float> m;
  const Array<float*> a({m.a.data + kSquare, m.a.data}), b({m.b.data + kSquare, m.b.data}),
      c({m.c.data + kSquare, m.c.data});
  const float one = 1;
  OK(cublasSgemmBatched(handle, kAsIs, kAsIs, kM, kN, kK, &one, a.data, kSide, b.data, kSide, &one,
                        c.data, kSide, 2));
  m.check({.beta = 1, .batches = 2});
}

// The halves interleave in memory, and nothing orders the two streams.
void halves_on_two_streams(cublasHandle_t handle) {
  const Matrices<float> m;
  const Array<float> scales({1.f, 0.f});
#ifdef FAULT
  constexpr int kSecondHalf = kM / 2 - 1;
#else
  constexpr int kSecondHalf = kM / 2;
#endif
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  for (const int top : {0, kSecondHalf}) {
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cublasSetStream(handle, stream));
    OK(cublasSgemm(handle, kAsIs, kAsIs, kM / 2, kN, kK, scales.data, m.a.data + top, kSide,
                   m.b.data, kSide, scales.data + 1, m.c.data + top, kSide));
  }
  m.check({});
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  OK(cublasSetStream(handle, nullptr));
}

void refuses_bad_arguments(cublasHandle_t handle) {
  const Matrices<float> m;
  const float one = 1;
  const auto product = [&](int rows, int leading) {
    return cublasSgemm(handle, kAsIs, kAsIs, rows, kN, kK, &one, m.a.data, leading, m.b.data, kSide,
                       &one, m.c.data, kSide);
  };
  REQUIRE(product(kM, kM - 1) == CUBLAS_STATUS_INVALID_VALUE);
  REQUIRE(product(-1, kSide) == CUBLAS_STATUS_INVALID_VALUE);
  OK(product(0, kSide));
  m.check({.batches = 0});
  REQUIRE(strcmp(cublasGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED), "CUBLAS_STATUS_NOT_SUPPORTED") ==
          0);
}

cublasLtMatrixLayout_t layout_of(cudaDataType type, int rows, int columns,
                                 cublasLtOrder_t order = CUBLASLT_ORDER_COL) {
  cublasLtMatrixLayout_t layout;
  OK(cublasLtMatrixLayoutCreate(&layout, type, rows, columns, kSide));
  OK(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
  return layout;
}

void fused_epilogue(cublasLtHandle_t handle) {
  const Matrices<nv_bfloat16> m;
  const Array<nv_bfloat16> bias(small_numbers<nv_bfloat16>(4, kM));
  const auto a = layout_of(CUDA_R_16BF, kK, kM), b = layout_of(CUDA_R_16BF, kK, kN),
             c = layout_of(CUDA_R_16BF, kM, kN);
  cublasLtMatmulDesc_t product;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  OK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &kTurned,
                                    sizeof kTurned));
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                    sizeof epilogue));
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.data,
                                    sizeof bias.data));
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulHeuristicResult_t best;
  int found = 0;
  OK(cublasLtMatmulPreferenceCreate(&preference));
  OK(cublasLtMatmulAlgoGetHeuristic(handle, product, a, b, c, c, preference, 1, &best, &found));
  REQUIRE(found == 1);
  const float alpha = 1, beta = 2;
  OK(cublasLtMatmul(handle, product, &alpha, m.a.data, a, m.b.data, b, &beta, m.c.data, c, m.c.data,
                    c, &best.algo, nullptr, 0, nullptr));
  m.check({.op_a = kTurned, .beta = 2, .bias_and_relu = true});
}

// By rows, b times a is the same memory as a times b by columns.
void by_rows(cublasLtHandle_t handle) {
  const Matrices<float> m;
  const auto b = layout_of(CUDA_R_32F, kN, kK, CUBLASLT_ORDER_ROW),
             a = layout_of(CUDA_R_32F, kK, kM, CUBLASLT_ORDER_ROW),
             c = layout_of(CUDA_R_32F, kN, kM, CUBLASLT_ORDER_ROW);
  cublasLtMatmulDescOpaque_t product;
  OK(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const float alpha = 3, beta = 0;
  OK(cublasLtMatmul(handle, &product, &alpha, m.b.data, b, m.a.data, a, &beta, m.c.data, c,
                    m.c.data, c, nullptr, nullptr, 0, nullptr));
  m.check({.alpha = 3});
  uint64_t rows = 0;
  size_t written = 0;
  OK(cublasLtMatrixLayoutGetAttribute(a, CUBLASLT_MATRIX_LAYOUT_ROWS, &rows, sizeof rows,
                                      &written));
  REQUIRE(rows == kK && written == sizeof rows);
  REQUIRE(cublasLtMatrixLayoutSetAttribute(a, CUBLASLT_MATRIX_LAYOUT_ROWS, &rows, 4) ==
          CUBLAS_STATUS_INVALID_VALUE);
}

int main() {
  cublasHandle_t handle;
  OK(cublasCreate(&handle));
  typed<float>(handle, cublasSgemm, kAsIs, kAsIs);
  typed<float>(handle, cublasSgemm, kTurned, kTurned);
  typed<double>(handle, cublasDgemm, kAsIs, kTurned);
  typed<half>(handle, cublasHgemm, kTurned, kAsIs);
  mixed<half, float, float>(handle, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  mixed<nv_bfloat16, nv_bfloat16, float>(handle, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
  mixed<float, float, float>(handle, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
  mixed<int8_t, int, int>(handle, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  batches_by_pointer(handle);
  halves_on_two_streams(handle);
  refuses_bad_arguments(handle);
  OK(cublasDestroy(handle));
  cublasLtHandle_t light;
  OK(cublasLtCreate(&light));
  fused_epilogue(light);
  by_rows(light);
  OK(cublasLtDestroy(light));
  return verdict();
}
