#include "compiler/analysis/warps.hpp"

#include "compiler/analysis/uniformity.hpp"

namespace kc::analysis {
namespace {

using namespace ir;

/// Finds the values that follow from a thread's place alone and are the same throughout each warp, such as
/// `position / 32` and `local < 64`, by computing them for every thread.
class WarpValues {
 public:
  explicit WarpValues(const Module& module)
      : module_(module),
        has_shape_(!module.group.empty() || module.rank() == 1),
        threads_(module.group.empty() ? max_group_size : module.group_size()) {
    walk(module, [&](const Node& node) { add(node); });
  }

  bool is_same_in_each_warp(const Node& node) const {
    // A warp may turn out to lie within one row of its group. The launch asks again when the shape is known.
    if (!has_shape_ && node.op == Op::ThreadIndex && static_cast<int>(node.immediate) < module_.rank() - 1) return true;
    const auto found = values_.find(&node);
    if (found == values_.end() || !found->second.follows_thread) return false;
    const std::vector<Bits>& table = found->second.table;
    if (table.empty()) return !found->second.follows_lane && is_coarser(node.op);
    for (std::size_t thread = 0; thread < table.size(); ++thread)
      if (table[thread] != table[thread - thread % warp_size]) return false;
    return true;
  }

 private:
  struct Value {
    std::vector<Bits> table = {};  ///< For each thread. Empty if it depends on a Const that is not yet bound.
    bool follows_thread = false, follows_lane = false;
  };

  /// Whether it may give neighbouring numbers the same result.
  static bool is_coarser(Op op) {
    constexpr std::array all{Op::SLt, Op::SLe, Op::ULt, Op::ULe, Op::SDiv, Op::UDiv, Op::AShr, Op::LShr};
    return std::ranges::count(all, op) > 0;
  }

  const Value* find(const Node* value) {
    if (const auto found = values_.find(value); found != values_.end()) return &found->second;
    if (value->is_constant()) return &(values_[value] = {std::vector(threads_, value->immediate)});
    const bool is_const = value->op == Op::Argument && module_.arguments[value->immediate].role == Role::Constant;
    if (is_const && module_.group.empty()) return &values_[value];
    if (value->op != Op::ThreadIndex) return nullptr;
    Value& index = values_[value] = {.follows_thread = true};
    std::int64_t inner = 1;
    for (std::size_t axis = value->immediate + 1; axis < module_.group.size(); ++axis) inner *= module_.group[axis];
    for (std::int64_t thread = 0; has_shape_ && thread < threads_; ++thread)
      index.table.push_back(module_.group.empty() ? thread : thread / inner % module_.group[value->immediate]);
    return &index;
  }

  void add(const Node& node) {
    if ((node.kind() != Kind::Pure && !is_range_check(node.op)) || !is_integer(node.type)) return;
    Value made{.follows_lane = (node.has_constant(Op::And) && node.operand(1)->is(warp_size - 1))};
    std::vector<const Value*> operands;
    for (const Node* operand : node.operands) {
      if (!operands.emplace_back(find(operand))) return;
      made.follows_thread |= operands.back()->follows_thread;
      made.follows_lane |= operands.back()->follows_lane;
    }
    const bool is_known = std::ranges::none_of(operands, [](const Value* operand) { return operand->table.empty(); });
    for (std::int64_t thread = 0; is_known && thread < threads_; ++thread) {
      std::array<Bits, 3> bits{};
      std::ranges::transform(operands, bits.begin(), [&](const Value* operand) { return operand->table[thread]; });
      made.table.push_back(is_range_check(node.op) ? bits[0] : evaluate(node, bits));
    }
    values_[&node] = std::move(made);
  }

  const Module& module_;
  bool has_shape_;
  std::int64_t threads_;
  std::unordered_map<const Node*, Value> values_;
};

}  // namespace

std::vector<PartedWarp> find_parted_warps(const Module& module) {
  std::vector<PartedWarp> found;
  if (!contains(module, [](const Node& node) { return needs_warp(node.op); })) return found;
  const WarpValues values(module);
  const auto seeds = [&, others = Uniformity::within_group()](const Node& node) {
    return values.is_same_in_each_warp(node) ? std::optional(Variation::uniform()) : others(node);
  };
  const Uniformity lanes(module, seeds, true);
  walk(module, [&](const Node& node) {
    if (const Node* test = needs_warp(node.op) ? lanes.diverged_at(node) : nullptr) found.push_back({&node, test});
  });
  return found;
}

}  // namespace kc::analysis
