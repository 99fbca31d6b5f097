// An ElementCopy in host memory: plain C++, so that it needs no compiler and opens no device.
#pragma once
#include "runtime/core/element_copy.hpp"

namespace kc::runtime {

/// `target` and `source` are the first elements. If all the source's steps are 0, it is the value of a fill.
void copy_in_host_memory(std::byte* target, const std::byte* source, std::span<const ElementCopy::Axis> axes,
                         Index element_size);

}  // namespace kc::runtime
