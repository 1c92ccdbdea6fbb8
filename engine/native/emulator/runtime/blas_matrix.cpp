#include "blas_matrix.h"

#include "library.h"

namespace cuco::emu::blas {
namespace {

// Calls `use` with a null pointer to the C++ type that `type` names.
template <class Use>
auto with_type(cudaDataType type, Use use) {
  switch (type) {
    case CUDA_R_16F:
      return use(static_cast<__half*>(nullptr));
    case CUDA_R_16BF:
      return use(static_cast<__nv_bfloat16*>(nullptr));
    case CUDA_R_32F:
      return use(static_cast<float*>(nullptr));
    case CUDA_R_64F:
      return use(static_cast<double*>(nullptr));
    case CUDA_R_8I:
      return use(static_cast<int8_t*>(nullptr));
    case CUDA_R_32I:
      return use(static_cast<int32_t*>(nullptr));
    default:
      unsupported("cuBLAS on elements of cudaDataType " + std::to_string(type));
  }
}

template <class T>
T& element(const Matrix& matrix, char* first, int64_t row, int64_t column) {
  const int64_t line = matrix.by_rows ? row : column, place = matrix.by_rows ? column : row;
  return reinterpret_cast<T*>(first)[line * matrix.leading + place];
}

template <class T>
[[gnu::flatten]] T narrow(double value) {
  if constexpr (std::is_integral_v<T>) return round_to_integer<T>(value, Rounding::rn);
  return T(value);
}

char* start_of(const Matrix& matrix, int64_t batch) {
  void* data = const_cast<void*>(matrix.data);
  if (!matrix.listed)
    return static_cast<char*>(data) + batch * matrix.batch_stride * size_of(matrix.type);
  char** entry = static_cast<char**>(data) + batch;
  touch(entry, sizeof *entry, false);
  return *entry;
}

// Leaves out the gaps between lines, which may belong to another stream's product.
void touch_lines(const Matrix& matrix, const char* first, bool writes) {
  const int64_t bytes = size_of(matrix.type), length = matrix.line_length();
  const int64_t lines = matrix.by_rows ? matrix.rows : matrix.columns;
  if (lines == 0 || length == 0) return;
  if (matrix.leading == length) return touch(first, lines * length * bytes, writes);
  for (int64_t line = 0; line < lines; ++line) {
    touch(first + line * matrix.leading * bytes, length * bytes, writes);
  }
}

}  // namespace

int size_of(cudaDataType type) {
  return with_type(type, []<class T>(T*) { return int{sizeof(T)}; });
}

std::vector<double> Matrix::read(int64_t batch, int64_t height) const {
  char* first = start_of(*this, batch);
  touch_lines(*this, first, false);
  std::vector<double> values(height * columns);
  with_type(type, [&]<class T>(T*) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) values[j * height + i] = element<T>(*this, first, i, j);
    }
  });
  return values;
}

void Matrix::write(int64_t batch, int64_t height, const std::vector<double>& values) const {
  char* first = start_of(*this, batch);
  touch_lines(*this, first, true);
  with_type(type, [&]<class T>(T*) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        element<T>(*this, first, i, j) = narrow<T>(values[j * height + i]);
      }
    }
  });
}

}  // namespace cuco::emu::blas
