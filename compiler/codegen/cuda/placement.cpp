#include "compiler/codegen/cuda/placement.hpp"

#include <algorithm>

namespace kc::cuda {
namespace {

using namespace ir;

constexpr std::array units{1, 2, 4, 8};

/// Keeps lines short.
constexpr int max_expression_depth = 4;

bool is_expression(const Node& node) { return node.kind() == Kind::Pure || node.op == Op::Load; }

}  // namespace

Placement::Placement(const Function& function, const Memory& memory) : memory_(memory) {
  walk(function.region(), [&](const Node& node) {
    if (node.op == Op::Loop) share_variables(node);
  });
  survey(function.region());
}

void Placement::share_variables(const Node& loop) {
  std::vector<std::set<const Node*>> sources(loop.results.size());
  walk(loop.regions[0], [&](const Node& node) {
    if (node.op != Op::Exit || node.owner != &loop) return;
    for (std::size_t i = 0; i < sources.size(); ++i) sources[i].insert(node.operand(i));
  });
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Node* source = sources[i].size() == 1 ? *sources[i].begin() : nullptr;
    if (!source || source->op != Op::Parameter || source->owner != &loop) continue;
    parameter_of_result_[loop.results[i]] = source;
    outliving_.insert(source);
  }
}

ScaledValue Placement::resolve(ScaledValue value) const {
  const Node& node = *value.node;
  if (is_range_check(node.op)) return resolve({node.operand(0), value.unit});
  if (value.unit > 1 && node.op == Op::Mul && node.operand(1)->is(value.unit)) return resolve({node.operand(0)});
  const auto shared = parameter_of_result_.find(&node);
  return shared == parameter_of_result_.end() ? value : ScaledValue{shared->second};
}

bool Placement::is_indexed(const Node& access) const {
  const int size = size_of(access.accessed_type());
  return memory_.element_type(access.operand(0)) == access.accessed_type() && memory_.alignment(access) == size &&
         division_.divides(access.operand(1), size);
}

std::vector<ScaledValue> Placement::operands(ScaledValue value) const {
  const Node& node = *value.node;
  std::vector<ScaledValue> operands;
  for (const Node* operand : node.operands) operands.push_back({operand});
  if (node.accesses_memory() && is_indexed(node)) operands[1].unit = size_of(node.accessed_type());
  for (std::size_t i = 0; value.unit > 1 && i < operands.size(); ++i)
    operands[i].unit = division_.divisor_of_operand(node, i, value.unit);
  for (ScaledValue& operand : operands) operand = resolve(operand);
  return operands;
}

std::vector<ScaledValue> Placement::variables(const Node& node) const {
  std::vector<ScaledValue> values;
  for (const int unit : units)
    if (usage_.contains({&node, unit}) && !is_folded({&node, unit})) values.push_back({&node, unit});
  return values;
}

bool Placement::mentions(ScaledValue value, const Node* parameter) const {
  if (!is_folded(value)) return value.node == parameter;
  return std::ranges::any_of(operands(value), [&](ScaledValue operand) { return mentions(operand, parameter); });
}

/// Goes backwards, and so meets each value after all its uses.
void Placement::survey(const Region& region) {
  for (std::size_t i = region.size(); i-- > 0;) {
    const Node& node = *region[i];
    if (is_expression(node)) {
      for (const int unit : units)
        if (usage_.contains({&node, unit})) decide({&node, unit}, region);
    } else if (node.op != Op::AssumeIndex) {
      for (const Region& inner : node.regions) survey(inner);
      if (node.kind() != Kind::Check) ++epoch_;
      // A range check names its operands in the test, and again in the report.
      use_operands({&node}, {&region, epoch_, 0}, is_range_check(node.op) ? 2 : 1);
    }
  }
}

void Placement::decide(ScaledValue value, const Region& region) {
  ValueUsage& usage = usage_[value];
  const Op op = value.node->op;
  const bool is_cast = op == Op::SExt || op == Op::ZExt || op == Op::Trunc;
  // An element and its index are read as one term.
  const int depth_limit = max_expression_depth + (value.unit > 1 ? 2 : op == Op::Load ? 1 : 0);
  usage.folded = usage.count == 1 && usage.site.region == &region && (op != Op::Load || usage.site.epoch == epoch_) &&
                 (is_cast || usage.site.depth < depth_limit);
  TextSite site = usage.folded ? usage.site : TextSite{&region, epoch_, 0};
  site.depth += is_cast ? 0 : 1;
  // `(u64)(i32)k` says more than a second name for k would. Counting two uses gives k a variable.
  const bool repeats = !usage.folded && op == Op::SExt;
  usage.folded |= repeats;
  use_operands(value, site, repeats ? 2 : 1);
}

void Placement::use_operands(ScaledValue value, const TextSite& site, int times) {
  for (const ScaledValue operand : operands(value)) {
    ValueUsage& usage = usage_[operand];
    usage.count += times;
    usage.site = site;
  }
}

}  // namespace kc::cuda
