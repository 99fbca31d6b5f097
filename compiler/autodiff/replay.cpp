#include "compiler/autodiff/replay.hpp"

namespace kc::autodiff {

using namespace ir;
using enum Op;

void Replay::run(const Node& node, const Slice& slice, bool is_logged, const std::function<void()>& escape) {
  slice_ = &slice;
  outermost_ = &node;
  escape_ = &escape;
  is_logged_ = is_logged;
  builder().location = node.location;
  rewrite(node);
}

void Replay::copy(const Node& node) {
  const Slice* slice = std::exchange(slice_, nullptr);
  builder().location = node.location;
  Rewriter::rewrite(node);
  slice_ = slice;
}

Node* Replay::rewrite_leaf(const Node& leaf) {
  return leaf.op == LaunchIndex && !indices.empty() ? indices[leaf.immediate] : Rewriter::rewrite_leaf(leaf);
}

void Replay::rewrite(const Node& node) {
  Builder& b = builder();
  if (!slice_) return Rewriter::rewrite(node);
  if (!slice_->has(&node) || !b.reachable()) {
    if (node.type != Type::Void) bind(&node, b.undefined(node.type));
    for (const Node* result : node.results) bind(result, b.undefined(result->type));
  } else if (activity_.rule_of(node)) {
    copy(node);
  } else if (node.op == Mark) {
    bind(&node, mapped(node.operand(0)));
  } else if (node.op == Exit && node.owner->id < outermost_->id) {
    (*escape_)();
  } else if (is_range_check(node.op)) {
    bind(&node, b.emit(AssumeIndex, Type::I64, mapped(node.operands)));
  } else if (is_logged_ && (node.op == Store || node.op == AtomicAdd) && node.operand(0)->op != Private) {
    log_->write(node.op, mapped(node.operands));
    if (node.op == AtomicAdd) bind(&node, b.undefined(node.type));
  } else {
    Rewriter::rewrite(node);
  }
}

Checkpoints::Contents Replay::changes_in(Code code, const Slice& slice,
                                         const std::function<bool(const Node*)>& is_kept) {
  Checkpoints::Contents changes;
  NodeSet objects;
  walk(Region(code.begin(), code.end()), [&](const Node& node) {
    if (node.op == Barrier || (node.op == WarpBarrier && !changes.barrier)) changes.barrier = node.op;
    if (node.kind() != Kind::Write || node.op == AtomicLoad || !slice.has(&node) || !is_kept(activity_.root_of(node)))
      return;
    if (node.operand(0)->op != Private) {
      changes.log = log_;
    } else if (is_defined_before(node.operand(0), *code.front())) {
      objects.insert(node.operand(0));
    }
  });
  for (const Node* object : objects) changes.objects.push_back({mapped(object), activity_.object(object).word});
  return changes;
}

}  // namespace kc::autodiff
