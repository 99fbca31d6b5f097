#include "compiler/analysis/alignment.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

/// A constant up to this stays outside the narrow sum, where it can be part of the instruction.
constexpr std::int64_t max_displacement = 1 << 20;

class Narrower : public Rewriter {
 public:
  Narrower(const Function& source, Builder& builder, const Module& module)
      : Rewriter(source, builder), module_(module) {}

 private:
  void rewrite(const Node& node) override {
    const bool is_access = node.accesses_memory() || is_vector_access(node.op);
    if (loops_ == 0 && is_access && node.operand(0)->op == Op::Argument &&
        module_.arguments[node.operand(0)->immediate].role == Role::Buffer) {
      Values operands = mapped(node.operands);
      operands[1] = narrowed(node.operand(1), is_vector_access(node.op) ? 1 : size_of(node.accessed_type()));
      if (node.op == Op::LoadVector)
        return bind(node.results, builder().call(node.op, 0, operands, types_of(node.results)));
      return bind(&node, builder().emit(node.op, node.type, operands, node.immediate, node.name));
    }
    loops_ += node.op == Op::Loop ? 1 : 0;
    Rewriter::rewrite(node);
    loops_ -= node.op == Op::Loop ? 1 : 0;
  }

  Node* narrowed(const Node* offset, int unit) {
    Builder& b = builder();
    if (offset->has_constant(Op::Add)) {
      const std::int64_t displacement = offset->operand(1)->integer();
      if (displacement >= -max_displacement && displacement <= max_displacement)
        return b.add(narrowed_whole(offset->operand(0), unit), b.i64(displacement));
    }
    return narrowed_whole(offset, unit);
  }

  Node* narrowed_whole(const Node* offset, int unit) {
    Builder& b = builder();
    known_.clear();  // What an earlier access made may not be visible here.
    while (!division_.divides(offset, unit)) unit /= 2;
    return b.mul(b.resize(low_bits(offset, unit), Type::I64, true), b.i64(unit));
  }

  /// The low 32 bits of `value / unit`, which leaves no remainder.
  Node* low_bits(const Node* value, int unit) {
    if (const auto found = known_.find({value, unit}); found != known_.end()) return found->second;
    return known_[{value, unit}] = compute_low_bits(*value, unit);
  }

  Node* compute_low_bits(const Node& value, int unit) {
    Builder& b = builder();
    if (value.is_constant()) return b.constant(Type::I32, value.integer() / unit);
    const auto operand = [&](std::size_t i) {
      return low_bits(value.operand(i), division_.divisor_of_operand(value, i, unit));
    };
    if (value.op == Op::Add || value.op == Op::Sub || value.op == Op::Mul) {
      Node* left = operand(0);
      return b.binary(value.op, left, operand(1));
    }
    if (unit > 1) return operand(0);  // A range check.
    const bool was_widened = value.op == Op::SExt || value.op == Op::ZExt;
    return b.resize(mapped(was_widened ? value.operand(0) : &value), Type::I32, value.op == Op::SExt);
  }

  const Module& module_;
  analysis::ExactDivision division_;
  int loops_ = 0;
  std::map<std::pair<const Node*, int>, Node*> known_;
};

}  // namespace

void narrow_offsets(Module& module) {
  for (Function& function : module.functions) {
    if (&function != &module.entry() && function.name() != remainder_name) continue;  // It may be called in a loop.
    rewrite_with<Narrower>(function, module);
    remove_dead_code(function);
  }
  module.threads.is_narrow = true;
}

}  // namespace kc::transforms
