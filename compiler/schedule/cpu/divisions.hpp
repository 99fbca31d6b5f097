// Divisions of the launch index, as in `i / width` and `(x + 1) % width`.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::schedule {

/// The entry's divisions, remainders, shifts and masks that are worth cutting each row of lanes into runs for, in
/// program order. Within a run, each quotient stays the same and each remainder counts up with the index. Their
/// operands follow from arguments and from launch indices up to `lane_axis`.
std::vector<const ir::Node*> find_divisions(const ir::Module& body, int lane_axis);

inline bool is_remainder(const ir::Node& division) { return division.op == ir::Op::URem || division.op == ir::Op::And; }

}  // namespace kc::schedule
