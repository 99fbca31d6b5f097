// The private copies of one launch on a host device: see ir::Argument::is_privatised.
#pragma once
#include "runtime/core/device.hpp"

namespace kc::runtime {

/// The first thread adds to the arrays themselves, and each other thread to zeros of its own, all with plain
/// instructions.
class PrivatisedArrays {
 public:
  /// `types` is from analysis::privatisable_arguments.
  PrivatisedArrays(const Launch& launch, std::span<const ir::Type> types, schedule::ArgumentSet chosen);

  /// For a task: the launch's slots, with its thread's copies in place of the arrays.
  const ir::Bits* slots();

  /// Adds the copies to the arrays, once all tasks have ended.
  void merge() const;

 private:
  struct Copies {
    std::vector<ir::Bits> slots;
    std::vector<detail::Handle> memory;  ///< For each of `arrays_`.
  };

  const Launch& launch_;
  std::span<const ir::Type> types_;
  std::vector<const ArrayArgument*> arrays_;
  std::vector<Copies> threads_;
};

}  // namespace kc::runtime
