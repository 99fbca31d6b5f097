// How generated code, on any device, reports a failed check.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::ir {

using Coordinates = std::array<std::int64_t, max_launch_rank>;

/// The index that is `position`th in row-major order.
inline Coordinates coordinates_of(std::int64_t position, std::span<const std::int64_t> shape) {
  Coordinates index{};
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

struct FaultRecord {
  std::int64_t site = 0;                                ///< The check's number in fault_sites(), or 0 for no fault.
  Coordinates index{};                                  ///< With groups, that of the thread in the whole launch.
  std::array<std::int64_t, max_fault_values> values{};  ///< A range check's operands; a Require's after the first.
};

/// Numbers the module's checks from 1.
inline std::map<const Node*, std::int64_t> fault_sites(const Module& module) {
  std::map<const Node*, std::int64_t> sites;
  walk(module, [&](const Node& node) {
    if (node.kind() == Kind::Check) sites.emplace(&node, sites.size() + 1);
  });
  return sites;
}

}  // namespace kc::ir
