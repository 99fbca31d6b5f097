#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/transforms/outline.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using Length = std::function<std::size_t(const Node&)>;

/// Such a value is cheaper to compute again than to pass. Many of them often share one base.
bool is_offset(const Node& value) {
  return value.op == Op::Add && is_integer(value.type) && value.operand(1)->is_constant();
}

/// Of each node of a function, with all that it holds.
class Lengths {
 public:
  Lengths(const Function& function, const Length& own) : lengths_(function, 0) { measure(function.body(), own); }

  std::size_t of(const Node& node) const { return lengths_[&node]; }

 private:
  std::size_t measure(const Node& node, const Length& own) {
    std::size_t length = own(node);
    for (const Region& region : node.regions)
      for (const Node* inner : region) length += measure(*inner, own);
    return lengths_[&node] = length;
  }

  NodeMap<std::size_t> lengths_;
};

/// Replaces the innermost runs of nodes with calls.
class FunctionSplitter : public Rewriter {
 public:
  FunctionSplitter(const Function& source, Builder& builder, Module& module, const Lengths& lengths,
                   const FunctionLimits& limits)
      : Rewriter(source, builder),
        module_(module),
        lengths_(lengths),
        limits_(limits),
        last_use_(source, 0),
        is_moved_(source, false) {
    walk(source.region(), [&](const Node& node) {
      for (const Node* operand : node.operands) {
        for (; is_offset(*operand); operand = operand->operand(0)) last_use_[operand] = node.id;
        last_use_[operand] = node.id;
      }
    });
    find_runs(source.region());
  }

 private:
  struct Run {
    std::span<Node* const> nodes;
    unsigned end;  ///< The id of the node that follows.
  };

  bool is_pinned(const Node& node) const {
    // Only a group's threads are brought together after a fault, and a Shuffle may need the entry's memory.
    if (is_collective(node.op)) return module_.group.empty() || node.op == Op::Shuffle;
    if (node.kind() == Kind::Effect) return node.op != Op::Call && node.op != Op::Print && !is_vector_access(node.op);
    return node.kind() == Kind::Object || (waits_ && analysis::is_fence(node));  // A lock is held in one function.
  }

  bool is_movable(const Node& outer) const {
    return outer.kind() != Kind::Terminator &&
           !is_or_contains(outer, [&](const Node& node) { return is_pinned(node); });
  }

  /// Returns whether there is any. A long construct without one has many short parts, and moves as a whole.
  bool find_runs(const Region& region) {
    const std::size_t known = runs_.size();
    std::size_t first = 0, length = 0;
    for (std::size_t i = 0; i < region.size(); ++i) {
      const std::size_t own = lengths_.of(*region[i]);
      bool is_split = false;
      if (own > 2 * limits_.piece)
        for (const Region& inner : region[i]->regions) is_split |= find_runs(inner);
      const bool moves = !is_split && is_movable(*region[i]);
      if (!moves || length >= limits_.piece) {
        if (2 * length >= limits_.piece)
          runs_[region[first]] = {std::span(region).subspan(first, i - first), region[i]->id};
        first = moves ? i : i + 1;
        length = 0;
      }
      if (moves) length += own;
    }
    return runs_.size() > known;
  }

  void rewrite(const Node& node) override {
    if (is_moved_[&node]) return;
    const auto found = runs_.find(&node);
    if (found == runs_.end()) return Rewriter::rewrite(node);
    const auto [nodes, end] = found->second;
    Values outputs, offsets, left;
    for (Node* member : nodes) {
      is_moved_[member] = true;
      if (last_use_[member] >= end) (is_offset(*member) ? offsets : outputs).push_back(member);
      std::ranges::copy_if(member->results, std::back_inserter(outputs),
                           [&](const Node* result) { return last_use_[result] >= end; });
      for (const Region& region : member->regions)
        walk(region, [&](const Node& inner) {
          if (inner.op == Op::Exit && inner.owner->id < node.id && !std::ranges::count(left, inner.owner))
            left.push_back(inner.owner);
        });
    }
    call_piece(nodes, outputs, left);
    for (const Node* offset : offsets) copy_node(*offset);
  }

  void call_piece(std::span<Node* const> nodes, const Values& outputs, const Values& left) {
    Types types = types_of(outputs);
    for (const Node* construct : left) {
      types.push_back(Type::I1);
      std::ranges::copy(types_of(construct->results), std::back_inserter(types));
    }
    Function& piece = module_.functions.emplace_back(std::string(piece_name), Types(), types);
    piece.set_routine(true);
    const Values inputs = outline(source(), nodes, outputs, piece, left, is_offset);
    const Values results = builder().call(Op::Call, module_.functions.size() - 1, mapped(inputs), types);
    auto next = results.begin();
    for (const Node* output : outputs) bind(output, *next++);
    for (const Node* construct : left) {
      Node* is_left = *next++;
      const Values given(next, next + std::ssize(construct->results));
      next += std::ssize(given);
      builder().exit_unless(builder().negate(is_left), mapped(construct), given);
    }
  }

  Module& module_;
  const Lengths& lengths_;
  const FunctionLimits& limits_;
  bool waits_ = !analysis::find_polls(module_).empty();
  NodeMap<unsigned> last_use_;
  NodeMap<bool> is_moved_;
  std::map<const Node*, Run> runs_;  ///< By their first nodes.
};

}  // namespace

void split_long_functions(Module& module, const FunctionLimits& limits) {
  std::vector<std::size_t> callers(module.functions.size());
  walk(module, [&](const Node& node) {
    if (node.op == Op::Call) ++callers[node.immediate];
  });
  std::map<std::size_t, std::size_t> inlined;  // What a call adds to its caller, by the callee.
  const Length own = [&](const Node& node) {
    return limits.length_of(node) + (node.op == Op::Call ? find_or(inlined, node.immediate) : 0);
  };
  for (std::size_t i = callers.size(); i-- > 0;) {  // A function with one caller comes after it.
    Function& function = module.functions[i];
    const auto length = [&] { return Lengths(function, own).of(function.body()); };
    bool is_long = length() > limits.longest;
    if (is_long) {
      rewrite_with(function);  // Puts the ids in program order.
      for (const Type type : {Type::F32, Type::F64}) spill_values(function, type);
    }
    // Each round takes the innermost parts, until what remains is no more than a piece.
    while (is_long) {
      const Lengths lengths(function, own);
      const std::size_t before = lengths.of(function.body());
      rewrite_with<FunctionSplitter>(function, module, lengths, limits);
      remove_dead_code(function);
      is_long = length() > 2 * limits.piece && length() + limits.piece / 4 < before;
      if (is_long) rewrite_with(function);
    }
    if (limits.inlines_sole_calls && callers[i] == 1 && !function.is_routine()) inlined[i] = length();
  }
}

}  // namespace kc::transforms
