// Where private and shared objects lie. The limits are the same on every device.
#pragma once
#include <unordered_map>

#include "compiler/ir/module.hpp"

namespace kc::analysis {

inline constexpr std::int64_t max_private_bytes = 256 << 10;
inline constexpr std::int64_t max_shared_bytes = 48 << 10;

/// The room that an object of so many bytes takes.
constexpr std::int64_t aligned(std::int64_t bytes) {
  return (bytes + ir::max_alignment - 1) / ir::max_alignment * ir::max_alignment;
}

struct StackFrame {
  std::unordered_map<const ir::Node*, std::int64_t> offsets;  ///< Multiples of ir::max_alignment.
  std::int64_t size = 0;
};

/// Lays the objects made by `op`, Private or Shared, side by side. There is no recursion left, so each has one place.
/// Requires lay_out_memory.
inline StackFrame stack_frame_of(const ir::Module& module, ir::Op op) {
  StackFrame frame;
  walk(module, [&](const ir::Node& node) {
    if (node.op != op) return;
    frame.offsets[&node] = frame.size;
    frame.size += aligned(node.operand(0)->integer());
  });
  return frame;
}

}  // namespace kc::analysis
