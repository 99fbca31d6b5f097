// An ElementCopy as the launch of a kernel, for a GPU.
#pragma once
#include "runtime/core/element_copy.hpp"
#include "runtime/core/kernel.hpp"

namespace kc::runtime {

class CopyKernel {
 public:
  /// `copy` must outlive this.
  explicit CopyKernel(const ElementCopy& copy);
  CopyKernel(const CopyKernel&) = delete;
  CopyKernel& operator=(const CopyKernel&) = delete;

  Kernel& kernel() const { return *kernel_; }
  Kernel::Request request_for(Device& device) const;

  Launch launch{};

 private:
  Kernel* kernel_;
  std::vector<Index> shape_;
  std::vector<ir::Bits> slots_;
  std::vector<std::max_align_t> table_;
};

}  // namespace kc::runtime
