// The stand-in's libcublas: the one product that kernelc calls, as cuBLAS's manual defines it. It is queued on the
// stream like a kernel.
#pragma GCC visibility push(default)
#include <cublas_v2.h>
#pragma GCC visibility pop
#include <kernelc/half.hpp>

#include "tests/runtime/devices/cuda/standin/cublas.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace {

using namespace kc::standin;

struct Matrices {
  const void* first;
  bool is_transposed;
  long long pitch, step;

  template <class T>
  T& at(const DeviceBytes& bytes, int matrix, int row, int column) const {
    const long long offset = matrix * step + (is_transposed ? row * pitch + column : column * pitch + row);
    return *reinterpret_cast<T*>(bytes(static_cast<const T*>(first) + offset, sizeof(T)));
  }
};

template <class T, class Sum>
LibraryWork product(Matrices a, Matrices b, Matrices c, int m, int n, int k, int batch, const void* alpha,
                    const void* beta) {
  return [=, alpha = *static_cast<const Sum*>(alpha), beta = *static_cast<const Sum*>(beta)](const DeviceBytes& bytes) {
    for (int at = 0; at < batch * m * n; ++at) {
      const int matrix = at / (m * n), i = at / n % m, j = at % n;
      Sum sum = 0;
      for (int l = 0; l < k; ++l) sum += Sum(a.at<T>(bytes, matrix, i, l)) * Sum(b.at<T>(bytes, matrix, l, j));
      T& out = c.at<T>(bytes, matrix, i, j);
      out = T(alpha * sum + (beta == 0 ? 0 : beta * Sum(out)));
    }
  };
}

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode) {
  return mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                                          int m, int n, int k, const void* alpha, const void* A, cudaDataType Atype,
                                          int lda, long long strideA, const void* B, cudaDataType Btype, int ldb,
                                          long long strideB, const void* beta, void* C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount, cublasComputeType_t computeType,
                                          cublasGemmAlgo_t algo) {
  const Matrices a{A, transa == CUBLAS_OP_T, lda, strideA}, b{B, transb == CUBLAS_OP_T, ldb, strideB},
      c{C, false, ldc, strideC};
  if (lda < (a.is_transposed ? k : m) || ldb < (b.is_transposed ? n : k) || ldc < m) return CUBLAS_STATUS_INVALID_VALUE;
  const auto make = Atype == CUDA_R_16F    ? product<kc::half, float>
                    : Atype == CUDA_R_16BF ? product<kc::bfloat16, float>
                    : Atype == CUDA_R_32F  ? product<float, float>
                    : Atype == CUDA_R_64F  ? product<double, double>
                                           : nullptr;
  if (!make || Btype != Atype || Ctype != Atype || algo != CUBLAS_GEMM_DEFAULT ||
      computeType != (Atype == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return kc_standin_queue_product(handle->stream, make(a, b, c, m, n, k, batchCount, alpha, beta))
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_EXECUTION_FAILED;
}
