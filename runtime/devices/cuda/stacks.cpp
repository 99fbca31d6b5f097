#include "runtime/devices/cuda/stacks.hpp"

#include <fmt/core.h>

#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {
namespace {

std::size_t stack_size() {
  std::size_t bytes = 0;
  check(driver().cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE), "measure its stacks");
  return bytes;
}

}  // namespace

bool Stacks::try_to_reserve(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::size_t present = stack_size();
  if (present >= bytes) return true;
  const CUresult result = driver().cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return false;
  check(result, "make room for a kernel's local arrays");
  if (present != raised_to_) original_ = present;
  raised_to_ = stack_size();
  return true;
}

void Stacks::reserve(Context& context, std::size_t bytes) {
  if (bytes == 0 || try_to_reserve(bytes)) return;
  context.release_memory();
  if (try_to_reserve(bytes)) return;
  std::size_t free = 0, total = 0;
  check(driver().cuMemGetInfo_v2(&free, &total), "measure its memory");
  const std::size_t threads = context.resident_threads();
  throw DeviceError(fmt::format(
      "out of memory on {}: a kernel's local arrays take {} bytes for each index, which CUDA reserves for all {} "
      "threads "
      "that the GPU can hold. That needs {} MiB, and {} of {} are free. Use smaller local arrays, or rows of an Array",
      context.name(), bytes, threads, bytes * threads >> 20, free >> 20, total >> 20));
}

void Stacks::release() {
  const std::lock_guard lock(mutex_);
  if (raised_to_ != 0 && stack_size() == raised_to_)
    check(driver().cuCtxSetLimit(CU_LIMIT_STACK_SIZE, original_), "give back unused memory");
  raised_to_ = 0;
}

}  // namespace kc::runtime::cuda
