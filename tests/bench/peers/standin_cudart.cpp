// As much of the CUDA runtime as the hand-written peers use, on top of the stand-in driver. A peer that is linked with
// this in place of libcudart runs on the PTX executor. Its fat binary is not compressed, and is for sm_90 alone.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <elf.h>

#include <bit>
#include <map>
#include <string>

#include "tests/runtime/devices/cuda/standin/control.hpp"

namespace {

struct Configuration {
  dim3 blocks, threads;
} next_launch;

struct Registered {
  std::string image;
  std::map<const void*, std::string> names;
  CUmodule module = nullptr;
  cudaError_t error = cudaSuccess;
};

Registered& registered() {
  static Registered instance;
  return instance;
}

/// Also makes the first GPU's context current.
CUstream stream() {
  static CUstream made = nullptr;
  CUcontext context = nullptr;
  if (!made && cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS &&
      cuCtxPushCurrent(context) == CUDA_SUCCESS)
    cuStreamCreate(&made, CU_STREAM_NON_BLOCKING);
  return made;
}

cudaError_t note(CUresult result) {
  if (result != CUDA_SUCCESS) registered().error = static_cast<cudaError_t>(result);
  return static_cast<cudaError_t>(result);
}

CUdeviceptr address_of(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the code that nvcc generates calls these.
extern "C" {

void** __cudaRegisterFatBinary(void* const* wrapper) {
  const auto* words = static_cast<const std::uint64_t*>(wrapper[1]);  // The second is the size of what follows.
  const std::string_view contents(reinterpret_cast<const char*>(words + 2), words[1]);
  const char* cubin = &contents[contents.find(ELFMAG)];
  registered().image = std::string(cubin, kc::standin::size_of_cubin(cubin)) + std::string(kc::standin::source_marker) +
                       "sm_90 0\n" + '\0' + &contents[contents.find(".version")];
  return nullptr;
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 0; }
void __cudaRegisterFunction(void**, const char* on_host, const char* name) { registered().names[on_host] = name; }

unsigned __cudaPushCallConfiguration(dim3 blocks, dim3 threads) {
  next_launch = {blocks, threads};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* blocks, dim3* threads) {
  *blocks = next_launch.blocks;
  *threads = next_launch.threads;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* on_host) {
  *kernel = on_host;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel_ptsz(const void* kernel, dim3 blocks, dim3 threads, void** arguments) {
  CUstream own = stream();
  Registered& all = registered();
  if (!all.module && note(cuModuleLoadData(&all.module, all.image.c_str()))) return all.error;
  CUfunction function = nullptr;
  if (note(cuModuleGetFunction(&function, all.module, all.names.at(kernel).c_str()))) return all.error;
  return note(cuLaunchKernel(function, blocks.x, blocks.y, blocks.z, threads.x, threads.y, threads.z, 0, own, arguments,
                             nullptr));
}

/// CUDA 12 calls this instead.
cudaError_t cudaLaunchKernel_ptsz(const void* kernel, dim3 blocks, dim3 threads, void** arguments) {
  return __cudaLaunchKernel_ptsz(kernel, blocks, threads, arguments);
}

cudaError_t cudaStreamSynchronize_ptsz(cudaStream_t) { return note(cuStreamSynchronize(stream())); }

cudaError_t cudaMemsetAsync_ptsz(void* to, int byte, std::size_t size, cudaStream_t) {
  return note(cuMemsetD8Async(address_of(to), byte, size, stream()));
}

cudaError_t cudaMemcpy_ptds(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
  const CUresult result = kind == cudaMemcpyHostToDevice ? cuMemcpyHtoDAsync(address_of(to), from, size, stream())
                                                         : cuMemcpyDtoHAsync(to, address_of(from), size, stream());
  return note(result ? result : cuStreamSynchronize(stream()));
}

cudaError_t cudaMalloc(void** devPtr, std::size_t size) {
  stream();
  return note(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(devPtr), size));
}

cudaError_t cudaFree(void* devPtr) { return devPtr ? note(cuMemFree(address_of(devPtr))) : cudaSuccess; }
cudaError_t cudaGetLastError() { return registered().error; }

const char* cudaGetErrorString(cudaError_t error) {
  const char* text = "";
  cuGetErrorString(static_cast<CUresult>(error), &text);
  return text;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
