// The CUDA Driver API, opened with dlopen.
#pragma once
#include <cuda.h>

#include <string_view>

// Symbols are spelled in full: an unsuffixed export keeps its first ABI, and cuda.h's macros may pick one that is
// newer than the driver. All of these are in CUDA 12.0, and each is looked up as it is spelled here.
// clang-format off
#define KC_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
  X(cuDeviceGetAttribute) X(cuDeviceTotalMem_v2) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease_v2) \
  X(cuCtxPushCurrent_v2) X(cuCtxPopCurrent_v2) X(cuStreamCreate) X(cuStreamDestroy_v2) X(cuStreamSynchronize) \
  X(cuMemAlloc_v2) X(cuMemFree_v2) X(cuMemGetInfo_v2) X(cuMemPoolCreate) X(cuMemPoolDestroy) \
  X(cuMemPoolSetAttribute) X(cuMemPoolTrimTo) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync) X(cuMemsetD8Async) \
  X(cuMemcpyHtoDAsync_v2) X(cuMemcpyDtoHAsync_v2) X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) \
  X(cuLaunchKernel) X(cuOccupancyMaxPotentialBlockSize) X(cuEventCreate) X(cuEventDestroy_v2) X(cuEventRecord) \
  X(cuEventQuery) X(cuEventSynchronize) X(cuEventElapsedTime) X(cuStreamWaitEvent) X(cuStreamBeginCapture_v2) \
  X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) X(cuGraphDestroy) X(cuGraphLaunch) X(cuGraphExecDestroy) \
  X(cuCtxSetLimit) X(cuPointerGetAttribute) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuCtxGetId) X(cuCtxGetLimit) \
  X(cuFuncGetAttribute)
// clang-format on

namespace kc::runtime::cuda {

struct Driver {
#define KC_DECLARE(name) decltype(&::name) name = nullptr;
  KC_DRIVER_FUNCTIONS(KC_DECLARE)
#undef KC_DECLARE

  int major_version = 0;
};

/// Opens and starts the driver once, and never closes it. Throws a DeviceError that says why it cannot be used.
const Driver& driver();

/// Throws a DeviceError unless the call succeeded. `action` completes "CUDA could not ...".
void check(CUresult result, std::string_view action);

/// Whether this process is the child of one that had started the driver, and so cannot use it.
bool is_forked();

}  // namespace kc::runtime::cuda
