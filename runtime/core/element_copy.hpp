// Array's fill, assign and copy. The runtime implements them, so a program that uses them needs no kernelc to build.
#pragma once
#include <kernelc/detail/assign.hpp>

#include "runtime/core/kernel.hpp"

namespace kc::runtime {

/// Writes each element of a view, from another view that does not overlap it or from one value. It points to its arrays
/// and its value, and owns neither.
class ElementCopy {
 public:
  /// The steps are in bytes. Those of a value are 0.
  struct Axis {
    Index extent, target_step, source_step;
  };

  /// An array has at most six axes, and a GPU may split an element into words.
  using Axes = std::array<Axis, 7>;

  /// A copy. The target is not empty.
  ElementCopy(const detail::Elements& target, const detail::Elements& source);

  /// A fill. The target is not empty.
  ElementCopy(const detail::Elements& target, const void* value);

  /// The target, and then the source if there is one.
  std::span<const ArrayArgument> arrays() const { return std::span(arrays_).first(value ? 1 : 2); }

  /// As few as describe the copy, and at least one. The target's steps are positive, and fall from first to last.
  std::span<const Axis> axes() const { return std::span(axes_).first(rank_); }

  std::string_view name() const { return value ? "fill" : "copy"; }

  /// Runs where the data is, or is recorded. It goes on `queue` if that is of the same GPU.
  void launch(Queue* queue) const;

  /// Runs now, with the host's threads, wherever the data is.
  void run_on_host() const;

  const std::byte* value = nullptr;  ///< Null for a copy.
  Index element_size;

 private:
  void simplify(const detail::Elements& target, const Index* source_strides);
  Device* find_gpu() const;

  std::array<ArrayArgument, 2> arrays_{};
  Axes axes_{};
  std::size_t rank_ = 0;
};

/// An ElementCopy as the launch of a kernel, for a GPU.
class CopyKernel : detail::NonCopyable {
 public:
  /// `copy` must outlive this.
  explicit CopyKernel(const ElementCopy& copy);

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
