#include "compiler/schedule/cpu/divisions.hpp"

#include <bit>

#include "compiler/analysis/settings.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"

namespace kc::schedule {
namespace {

using namespace ir;
using enum Op;

/// Whether it divides by a number that is not known to be small. A launch binds the small ones.
bool has_long_runs(const Node& node) {
  if (node.op != UDiv && node.op != URem && node.op != And && node.op != LShr && node.op != AShr) return false;
  const Node* by = node.operand(1);
  if (!by->is_constant()) return node.op == UDiv || node.op == URem || analysis::is_masked_remainder(node);
  if (node.op == And) return std::has_single_bit(by->immediate + 1) && by->immediate + 1 >= CpuThresholds::shortest_run;
  if (node.op == UDiv || node.op == URem) return by->immediate >= CpuThresholds::shortest_run;
  return by->immediate < Bits(width_of(node.type)) && Bits{1} << by->immediate >= CpuThresholds::shortest_run;
}

}  // namespace

std::vector<const Node*> find_divisions(const Module& body, int lane_axis) {
  std::map<const Node*, int> slopes;  // By how much a value grows from one index of a run to the next: 0 or 1.
  const auto slope_of = [&](const Node* value) {
    if (value->op == LaunchIndex && static_cast<int>(value->immediate) >= lane_axis)
      return static_cast<int>(value->immediate) == lane_axis ? 1 : -1;
    return value->kind() == Kind::Leaf ? 0 : find_or(slopes, value, -1);
  };
  std::vector<const Node*> divisions;
  walk(body.entry().region(), [&](const Node& node) {
    if (node.kind() != Kind::Pure || node.op == Math) return;
    int sum = 0;
    for (const Node* operand : node.operands) sum += slope_of(operand) < 0 ? 2 : slope_of(operand);
    if (sum == 0) slopes[&node] = 0;
    if (sum != 1 || !is_integer(node.type) || width_of(node.type) < 32) return;
    const bool is_first = slope_of(node.operand(0)) == 1;
    if (node.op == Add || node.op == Trunc || (node.op == SExt && node.immediate) || (node.op == Sub && is_first)) {
      slopes[&node] = 1;
    } else if (is_first && has_long_runs(node)) {
      slopes[divisions.emplace_back(&node)] = is_remainder(node);
    }
  });
  return divisions;
}

}  // namespace kc::schedule
