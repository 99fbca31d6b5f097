#include "compiler/codegen/cpu/partial_sums.hpp"

#include <llvm/Analysis/VectorUtils.h>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/codegen/cpu/x86.hpp"

namespace kc::native {
namespace {

using ir::Node, ir::Op, ir::Type;

bool is_byte(const Node* value) { return value->op == Op::ZExt && value->operand(0)->type == Type::I8; }

bool is_difference_of_bytes(const Node* value) {
  return value->op == Op::Sub && std::ranges::all_of(value->operands, is_byte);
}

bool fits_in_short(const Node* value) {
  return is_byte(value) || is_difference_of_bytes(value) ||
         (value->op == Op::SExt && size_of(value->operand(0)->type) <= 2);
}

}  // namespace

llvm::Value* lanes_or_zeros(llvm::IRBuilder<>& b, llvm::Value* all, unsigned first, unsigned count) {
  llvm::SmallVector<int> places;
  for (unsigned lane = first; lane < first + count; ++lane)
    places.push_back(static_cast<int>(std::min(lane, lanes_of(all->getType()))));
  return b.CreateShuffleVector(all, llvm::Constant::getNullValue(all->getType()), places);
}

std::optional<NarrowTerm> NarrowTerm::added_to(const Node& total) {
  const Node* sum = analysis::next_value(total);
  if (total.type != Type::I32 || sum->op != Op::Add || std::ranges::count(sum->operands, &total) != 1)
    return std::nullopt;
  const Node& term = *sum->operand(sum->operand(0) == &total);
  if (is_byte(&term)) return NarrowTerm{false, &term, nullptr};
  if (term.op == Op::Mul && std::ranges::all_of(term.operands, fits_in_short))
    return NarrowTerm{true, term.operand(0), term.operand(1)};
  if (term.op != Op::SMax) return std::nullopt;
  const Node *difference = term.operand(0), *negated = term.operand(1);
  if (is_difference_of_bytes(difference) && negated->op == Op::Sub && negated->operand(0)->is(0) &&
      negated->operand(1) == difference)
    return NarrowTerm{false, difference->operand(0), difference->operand(1)};
  return std::nullopt;
}

llvm::Value* NarrowTerm::partial_sums(llvm::IRBuilder<>& b, llvm::function_ref<llvm::Value*(const Node*)> vector_of,
                                      llvm::Value* mask, int vector_bytes) const {
  const unsigned size = is_product ? 2 : 1, lanes = lanes_of(vector_of(left)->getType());
  llvm::Type* type = llvm::FixedVectorType::get(b.getIntNTy(8 * size), lanes);
  llvm::Value* zeros = llvm::Constant::getNullValue(type);
  const auto cut = [&](const Node* value) { return b.CreateTrunc(vector_of(value), type); };
  const auto narrowed = [&](const Node* value) {
    if (!value) return zeros;
    llvm::Value* all = value->op == Op::Sub ? b.CreateSub(cut(value->operand(0)), cut(value->operand(1))) : cut(value);
    return mask ? b.CreateSelect(mask, all, zeros) : all;
  };
  llvm::Value *x = narrowed(left), *y = narrowed(right);
  const unsigned at_once = std::clamp(lanes, 16 / size, vector_bytes / size);
  std::vector<llvm::Value*> sums;
  for (unsigned first = 0; first < lanes; first += at_once) {
    llvm::Value* own = lanes_or_zeros(b, x, first, at_once);
    sums.push_back((is_product ? sums_of_products : sums_of_distances)(b, own, lanes_or_zeros(b, y, first, at_once)));
  }
  return sums.size() == 1 ? sums[0] : llvm::concatenateVectors(b, sums);
}

}  // namespace kc::native
