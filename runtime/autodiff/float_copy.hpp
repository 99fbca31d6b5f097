// A kernel that copies only the floats of each element. It converts between arrays and their shadows, and it stands for
// a fill or a copy on the tape, since its derivative is theirs.
#pragma once
#include <kernelc/detail/marker.hpp>

#include "runtime/core/kernel.hpp"

namespace kc::runtime {

struct FloatCopy {
  struct Float {
    Index offset;
    detail::FloatFormat format;
    auto operator<=>(const Float&) const = default;
  };

  /// Where each float of an element goes, and where it comes from. Without a source, zeros are stored.
  std::vector<std::pair<Float, Float>> moves;

  /// Calls `launch` for each of the launches that copy between two views of one shape. `source` may be null.
  void for_each_launch(const detail::Elements& target, const detail::Elements* source,
                       const std::function<void(Kernel&, const Launch&)>& launch) const;
};

}  // namespace kc::runtime
