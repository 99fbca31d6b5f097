// The workloads that cuBLAS has.
#include <cublas_v2.h>

#include <type_traits>

#include "device_memory.cuh"

namespace {

void must(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(cublasGetStatusString(status));
}

template <cublasPointerMode_t Scalars = CUBLAS_POINTER_MODE_HOST>
cublasHandle_t handle() {
  static const cublasHandle_t kept = [] {
    cublasHandle_t made = nullptr;
    must(cublasCreate(&made));
    must(cublasSetStream(made, cudaStreamPerThread));
    must(cublasSetPointerMode(made, Scalars));
    return made;
  }();
  return kept;
}

constexpr float one = 1, zero = 0, minus_one = -1, cosine = 0.6F, sine = 0.8F;

}  // namespace

EXPORTED void saxpy(int n, float a, const float* x, float* y) { must(cublasSaxpy(handle(), n, &a, x, 1, y, 1)); }

EXPORTED void dot(int n, const float* x, const float* y, float* result) {
  must(cublasSdot(handle<CUBLAS_POINTER_MODE_DEVICE>(), n, x, 1, y, 1, result));
}

EXPORTED void dense(int rows, int columns, const float* w, const float* x, const float* bias, float* out) {
  must(cudaMemcpyAsync(out, bias, rows * sizeof *out, cudaMemcpyDeviceToDevice));
  must(cublasSgemv(handle(), CUBLAS_OP_T, columns, rows, &one, w, columns, x, 1, &one, out, 1));
}

EXPORTED void matmul(int n, const float* a, const float* b, float* c) {
  must(cublasSgemm(handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n));
}

/// Sums in float, as kc::matmul does.
EXPORTED void half_matmul(int n, const void* a, const void* b, void* c) {
  must(cublasGemmEx(handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, CUDA_R_16F, n, a, CUDA_R_16F, n, &zero, c,
                    CUDA_R_16F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

// Level 1, as in ../blas.cpp. Each call brings its `value`, if it has one, to the host.
#define LEVEL_1(name, T, Value, function, ...)                                         \
  EXPORTED void blas_##name(int calls, int n, T* x, T* y, double* last) {              \
    [[maybe_unused]] const T alpha = T{0.75} / calls;                                  \
    Value value = 0;                                                                   \
    for (int call = 0; call < calls; ++call) must(function(handle(), n, __VA_ARGS__)); \
    *last = std::is_integral_v<Value> ? value - 1 : value;                             \
  }

LEVEL_1(sdot, float, float, cublasSdot, x, 1, y, 1, &value)
LEVEL_1(ddot, double, double, cublasDdot, x, 1, y, 1, &value)
LEVEL_1(saxpy, float, float, cublasSaxpy, &alpha, x, 1, y, 1)
LEVEL_1(daxpy, double, double, cublasDaxpy, &alpha, x, 1, y, 1)
LEVEL_1(sscal, float, float, cublasSscal, &minus_one, x, 1)
LEVEL_1(snrm2, float, float, cublasSnrm2, x, 1, &value)
LEVEL_1(sasum, float, float, cublasSasum, x, 1, &value)
LEVEL_1(isamax, float, int, cublasIsamax, x, 1, &value)  // It counts from 1.
LEVEL_1(scopy, float, float, cublasScopy, x, 1, y, 1)
LEVEL_1(sswap, float, float, cublasSswap, x, 1, y, 1)
LEVEL_1(srot, float, float, cublasSrot, x, 1, y, 1, &cosine, &sine)
