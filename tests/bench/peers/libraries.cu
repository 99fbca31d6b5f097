// NVIDIA's own code: cuBLAS, and a device-to-device copy.
#include <cublas_v2.h>

#include "device_memory.cuh"

namespace {

cublasHandle_t handle(cublasPointerMode_t scalars = CUBLAS_POINTER_MODE_HOST) {
  static cublasHandle_t made = nullptr;
  if (!made && cublasCreate(&made) != CUBLAS_STATUS_SUCCESS) must(cudaErrorInitializationError);
  cublasSetPointerMode(made, scalars);
  return made;
}

constexpr float one = 1, zero = 0;

}  // namespace

EXPORTED void saxpy(int n, float a, const float* x, float* y) {
  cublasSaxpy(handle(), n, &a, x, 1, y, 1);
  wait();
}

EXPORTED void dot(int n, const float* x, const float* y, float* result) {
  cublasSdot(handle(CUBLAS_POINTER_MODE_DEVICE), n, x, 1, y, 1, result);
  wait();
}

EXPORTED void dense(int rows, int columns, const float* w, const float* x, const float* bias, float* out) {
  must(cudaMemcpyAsync(out, bias, rows * sizeof *out, cudaMemcpyDeviceToDevice));
  cublasSgemv(handle(), CUBLAS_OP_T, columns, rows, &one, w, columns, x, 1, &one, out, 1);
  wait();
}

EXPORTED void matmul(int n, const float* a, const float* b, float* c) {
  cublasSgemm(handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n);
  wait();
}

EXPORTED void copy(int n, const float* from, float* to) {
  must(cudaMemcpyAsync(to, from, n * sizeof *to, cudaMemcpyDeviceToDevice));
  wait();
}
