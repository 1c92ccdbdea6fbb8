// A class template around cuBLAS, with buffers that free themselves. Its reduce-scatter and its
// all-gather are both in place, and the datatype comes from a trait.
#include <cublas_v2.h>
#include <mpi.h>
#include <nccl.h>

#include <chrono>
#include <iostream>
#include <stdexcept>
#include <vector>

template <typename Status>
void must(Status status) {
  if (status != Status{}) throw std::runtime_error("a call such as ncclAllGather(...) failed");
}

template <typename T>
struct Datatype;

template <>
struct Datatype<float> {
  static constexpr ncclDataType_t value = ncclFloat;
};

template <>
struct Datatype<double> {
  static constexpr ncclDataType_t value = ncclDouble;
};

template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) { must(cudaMalloc(&data_, count * sizeof(T))); }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }
  T* get() const { return data_; }

 private:
  T* data_ = nullptr;
};

template <typename T>
__global__ void add_bias(T* share, int count, T bias) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) share[i] += bias;
}

template <typename T>
class ShardedLayer {
 public:
  ShardedLayer(ncclComm_t comm, int rank, int ranks, int side)
      : comm_(comm),
        rank_(rank),
        side_(side),
        columns_(side * ranks),
        weights_(side * side),
        x_(side * columns_),
        y_(side * columns_) {
    must(cudaStreamCreate(&stream_));
    must(cublasCreate(&blas_));
    must(cublasSetStream(blas_, stream_));
  }

  void load(const std::vector<T>& weights, const std::vector<T>& x) {
    must(cudaMemcpy(weights_.get(), weights.data(), weights.size() * sizeof(T),
                    cudaMemcpyHostToDevice));
    must(cudaMemcpy(x_.get(), x.data(), x.size() * sizeof(T), cudaMemcpyHostToDevice));
  }

  void forward(T gain) {
    const T zero = 0;
    const int share = side_ * side_;
    T* own = y_.get() + rank_ * share;
    must(cublasSgemm(blas_, CUBLAS_OP_N, CUBLAS_OP_N, side_, columns_, side_, &gain, weights_.get(),
                     side_, x_.get(), side_, &zero, y_.get(), side_));
    must(ncclReduceScatter(y_.get(), own, share, Datatype<T>::value, ncclSum, comm_, stream_));
    add_bias<<<1, 32, 0, stream_>>>(own, share, T(rank_));
    must(ncclAllGather(own, y_.get(), share, Datatype<T>::value, comm_, stream_));
  }

  std::vector<T> result() const {
    std::vector<T> y(side_ * columns_);
    must(cudaStreamSynchronize(stream_));
    must(cudaMemcpy(y.data(), y_.get(), y.size() * sizeof(T), cudaMemcpyDeviceToHost));
    return y;
  }

 private:
  ncclComm_t comm_;
  int rank_, side_, columns_;
  DeviceArray<T> weights_, x_, y_;
  cudaStream_t stream_;
  cublasHandle_t blas_;
};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  ncclUniqueId id;
  if (rank == 0) must(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t comm;
  must(ncclCommInitRank(&comm, ranks, id, rank));

  constexpr int kSide = 6, kSteps = 3;
  std::vector<float> weights(kSide * kSide, 0), x(kSide * kSide * ranks);
  for (int i = 0; i < kSide; ++i) weights[i * kSide + i] = rank + 1;
  for (size_t i = 0; i < x.size(); ++i) x[i] = i;
  ShardedLayer<float> layer(comm, rank, ranks, kSide);
  layer.load(weights, x);

  const auto began = std::chrono::steady_clock::now();
  for (int step = 1; step <= kSteps; ++step) {
    layer.forward(step);
  }
  const std::vector<float> y = layer.result();
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;

  bool is_right = true;
  for (size_t i = 0; i < y.size(); ++i) {
    is_right &= y[i] == kSteps * x[i] * (ranks * (ranks + 1) / 2) + i / (kSide * kSide);
  }
  std::cout << "Verification: " << (is_right ? "PASS" : "FAIL") << "\n";
  std::cout << "Time: " << took.count() / kSteps << " ms\n";
  ncclCommDestroy(comm);
  MPI_Finalize();
}
