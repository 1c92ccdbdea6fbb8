// Linked into every standalone program, with --wrap for each __wrap_ function here.
//
// Programs give each rank the device of its local rank. Where CUCO_RANKS_ON_CARD is set, one card
// stands for that many devices, so that they run unchanged.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>

// Some releases of CUDA give a function another name by macro.
#define JOINED(prefix, name) prefix##name
#define REAL(name) JOINED(__real_, name)
#define WRAP(name) JOINED(__wrap_, name)

namespace {

int ranks_on_card() {
  const char* text = getenv("CUCO_RANKS_ON_CARD");
  return text ? atoi(text) : 0;
}

int card_of(int device) { return device >= 0 && device < ranks_on_card() ? 0 : device; }

// Output goes to a file, and a rank that is killed must not take its last lines with it.
__attribute__((constructor)) void flush_by_line() { setvbuf(stdout, nullptr, _IOLBF, 0); }

}  // namespace

extern "C" {

cudaError_t REAL(cudaSetDevice)(int);
cudaError_t WRAP(cudaSetDevice)(int device) { return REAL(cudaSetDevice)(card_of(device)); }

cudaError_t REAL(cudaGetDeviceCount)(int*);
cudaError_t WRAP(cudaGetDeviceCount)(int* count) {
  const cudaError_t error = REAL(cudaGetDeviceCount)(count);
  if (error == cudaSuccess && ranks_on_card() > 0) *count = ranks_on_card();
  return error;
}

cudaError_t REAL(cudaGetDeviceProperties)(cudaDeviceProp*, int);
cudaError_t WRAP(cudaGetDeviceProperties)(cudaDeviceProp* properties, int device) {
  return REAL(cudaGetDeviceProperties)(properties, card_of(device));
}

cudaError_t REAL(cudaDeviceGetAttribute)(int*, cudaDeviceAttr, int);
cudaError_t WRAP(cudaDeviceGetAttribute)(int* value, cudaDeviceAttr attribute, int device) {
  return REAL(cudaDeviceGetAttribute)(value, attribute, card_of(device));
}

cudaError_t REAL(cudaDeviceGetPCIBusId)(char*, int, int);
cudaError_t WRAP(cudaDeviceGetPCIBusId)(char* id, int length, int device) {
  return REAL(cudaDeviceGetPCIBusId)(id, length, card_of(device));
}

}  // extern "C"
