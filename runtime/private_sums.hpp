// A small array that a launch only adds to, as a histogram's bins. Each task adds to zeros of its own with plain
// instructions, and hands over what it has by a few atomics at its end.
#pragma once
#include <vector>

#include "compiler/native/interface.hpp"
#include "runtime/device.hpp"

namespace kc::runtime {

class PrivateSums {
 public:
  /// `summed` is from passes::summed_arguments, or empty to choose none.
  static native::ArgumentSet choose(const Launch& launch, std::span<const ir::Type> summed);

  /// The most tasks for which the copies cost little beside the work.
  static Index most_tasks(const Launch& launch, std::span<const ir::Type> summed, native::ArgumentSet chosen);

  PrivateSums(const Launch& launch, std::span<const ir::Type> summed, native::ArgumentSet chosen);

  /// The launch's, with the copies in place of the arrays.
  const ir::Bits* slots() const { return copies_.empty() ? launch_.slots.data() : slots_.data(); }

  void hand_over() const;

 private:
  struct Copy {
    const ArrayArgument* array;
    ir::Type type;
    std::vector<std::byte> bytes;
  };

  const Launch& launch_;
  std::vector<ir::Bits> slots_;
  std::vector<Copy> copies_;
};

}  // namespace kc::runtime
