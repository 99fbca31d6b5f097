// Memory that the program lends to an array.
#pragma once
#include <kernelc/wrap.hpp>

namespace kc::runtime {

/// The bytes from a view's lowest element to the end of its highest. With no elements, all is 0.
struct ByteRange {
  std::uintptr_t begin = 0;
  Index size = 0;
  Index first = 0;  ///< The offset of the element whose indices are 0.
};

/// Throws ShapeError unless the elements are aligned, and lie as those of an array's own views do.
ByteRange byte_range_of(const detail::Foreign& elements, std::size_t alignment);

}  // namespace kc::runtime
