#include "compiler/codegen/cuda/tunings.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

/// A constant up to this stays outside the narrow sum, where it can be part of the instruction.
constexpr std::int64_t max_displacement = 1 << 20;

class Narrower : public Rewriter {
 public:
  /// `gives_offsets` says that the function's results are offsets into arrays.
  Narrower(const Function& source, Builder& builder, const Module& module, bool gives_offsets)
      : Rewriter(source, builder), module_(module), gives_offsets_(gives_offsets) {}

 private:
  void rewrite(const Node& node) override {
    if (node.op == Op::Exit && gives_offsets_) {
      Values offsets;
      for (const Node* offset : node.operands) offsets.push_back(narrowed(offset, 1));
      return builder().exit(&builder().function().body(), offsets);
    }
    if (loops_ == 0 && node.accesses_memory() && node.operand(0)->op == Op::Argument &&
        module_.arguments[node.operand(0)->immediate].role == Role::Buffer) {
      Values operands = mapped(node.operands);
      operands[1] = narrowed(node.operand(1), size_of(node.accessed_type()));
      return bind(&node, builder().emit(node.op, node.type, operands, node.immediate, node.name));
    }
    if (node.op == Op::SLt && is_widened(node.operand(0)) && is_extent(node.operand(1))) {
      Node* extent = builder().resize(mapped(node.operand(1)), Type::I32, true);
      return bind(&node, builder().compare(Op::SLt, mapped(node.operand(0)->operand(0)), extent));
    }
    loops_ += node.op == Op::Loop ? 1 : 0;
    Rewriter::rewrite(node);
    loops_ -= node.op == Op::Loop ? 1 : 0;
  }

  static bool is_widened(const Node* value) { return value->op == Op::SExt && value->operand(0)->type == Type::I32; }
  bool is_extent(const Node* value) const {
    return value->op == Op::Argument && module_.arguments[value->immediate].role == Role::Extent;
  }

  Node* narrowed(const Node* offset, std::int64_t unit) {
    Builder& b = builder();
    if (offset->op == Op::Add && offset->operand(1)->is_constant()) {
      const std::int64_t displacement = offset->operand(1)->integer();
      if (displacement >= -max_displacement && displacement <= max_displacement)
        return b.add(narrowed_whole(offset->operand(0), unit), b.i64(displacement));
    }
    return narrowed_whole(offset, unit);
  }

  Node* narrowed_whole(const Node* offset, std::int64_t unit) {
    Builder& b = builder();
    known_.clear();  // What an earlier access made may not be visible here.
    Node* units = low_bits(offset, unit);
    if (!units && unit > 1) return narrowed_whole(offset, unit / 2);
    return b.mul(b.resize(units, Type::I64, true), b.i64(unit));
  }

  /// The low 32 bits of `value / unit`, or null unless that visibly leaves no remainder.
  Node* low_bits(const Node* value, std::int64_t unit) {
    if (const auto found = known_.find({value, unit}); found != known_.end()) return found->second;
    return known_[{value, unit}] = compute_low_bits(*value, unit);
  }

  Node* compute_low_bits(const Node& value, std::int64_t unit) {
    Builder& b = builder();
    if (value.is_constant()) return value.integer() % unit ? nullptr : b.constant(Type::I32, value.integer() / unit);
    if (value.op == Op::Add || value.op == Op::Sub || value.op == Op::Mul) {
      const auto combined = [&](std::int64_t left_unit, std::int64_t right_unit) {
        Node *left = low_bits(value.operand(0), left_unit), *right = low_bits(value.operand(1), right_unit);
        return left && right ? b.binary(value.op, left, right) : nullptr;
      };
      if (value.op != Op::Mul) return combined(unit, unit);
      Node* product = combined(1, unit);
      return product ? product : combined(unit, 1);
    }
    if (unit > 1) return nullptr;
    const bool was_widened = value.op == Op::SExt || value.op == Op::ZExt;
    return b.resize(mapped(was_widened ? value.operand(0) : &value), Type::I32, value.op == Op::SExt);
  }

  const Module& module_;
  bool gives_offsets_;
  int loops_ = 0;
  std::map<std::pair<const Node*, std::int64_t>, Node*> known_;
};

}  // namespace

void narrow_offsets(Module& module, const Tuned& tuned) {
  const auto narrow = [&](Function& function, bool gives_offsets) {
    rewrite_with<Narrower>(function, module, gives_offsets);
    transforms::remove_dead_code(function);
  };
  narrow(module.entry(), false);
  if (tuned.rows > 1) narrow(module.functions[tuned.single_row], false);
  if (!tuned.packs.empty()) narrow(module.functions[tuned.places], true);
}

}  // namespace kc::cuda
