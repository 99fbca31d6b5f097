// The private copies of one task on a host device: see ir::Argument::is_privatised.
#pragma once
#include "runtime/core/device.hpp"

namespace kc::runtime {

/// Each task adds to zeros of its own with plain instructions, and hands over what it has by a few atomics at its end.
class PrivatisedArrays {
 public:
  /// `types` is from analysis::privatisable_arguments.
  PrivatisedArrays(const Launch& launch, std::span<const ir::Type> types, schedule::ArgumentSet chosen);

  /// The most tasks for which the copies cost little beside the work.
  static Index most_tasks(const Launch& launch, std::span<const ir::Type> types, schedule::ArgumentSet chosen);

  /// The launch's, with the copies in place of the arrays.
  const ir::Bits* slots() const { return copies_.empty() ? launch_.slots.data() : slots_.data(); }

  void hand_over() const;

 private:
  struct PrivateCopy {
    const ArrayArgument* array;
    ir::Type type;
    std::vector<std::byte> bytes;
  };

  const Launch& launch_;
  std::vector<ir::Bits> slots_;
  std::vector<PrivateCopy> copies_;
};

}  // namespace kc::runtime
