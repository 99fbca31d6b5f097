// The arguments that code gains most from knowing, if they are small.
#pragma once
#include <set>

#include "compiler/ir/module.hpp"

namespace kc::analysis {

/// Whether the node is `x & (n - 1)`, which is how a remainder is taken where n is a power of two.
inline bool is_masked_remainder(const ir::Node& node) {
  return node.op == ir::Op::And && node.operand(1)->has_constant(ir::Op::Add) && node.operand(1)->operand(1)->is(-1);
}

struct Settings {
  std::vector<std::size_t> arguments;    ///< The integers that bound a loop, step in one or divide, by rising number.
  std::vector<std::size_t> loop_bounds;  ///< Those that bound a loop.
  int loop_depth = 0;
};

Settings find_settings(const ir::Module& module);

/// What the ends of the counted loops follow from.
struct LoopBounds {
  std::set<std::size_t> arguments;
  bool has_loaded = false;   ///< Some loop ends at a value from memory.
  bool has_unknown = false;  ///< Some loop's trips may be more than the greatest of those arguments.
};

/// Needs ids in program order.
LoopBounds find_loop_bounds(const ir::Module& module);

}  // namespace kc::analysis
