// Before a search runs as it is written, its counters skip whole vectors of trips that would not stop it. The loop
// itself then makes the trip that does, or that faults.
#include <llvm/ADT/SmallVectorExtras.h>

#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {

using analysis::SearchLoop;

class Vectoriser::SearchWriter {
 public:
  /// `counters` are the variables of the loop's parameters.
  SearchWriter(Vectoriser& owner, const Node& loop, const SearchLoop& search, llvm::ArrayRef<Value*> counters)
      : v_(owner), b_(owner.b_), loop_(loop), search_(search), counters_(counters) {}

  /// Skips so many trips at a time. Goes to `found` at a trip that may stop the search, and falls through if fewer
  /// trips are left.
  void write_stage(unsigned lanes, Block* found) {
    lanes_ = lanes;
    Block *start = v_.new_block(), *stopped = v_.new_block(), *passed = v_.new_block(), *too_few = v_.new_block();
    v_.continue_at(start);
    for (const auto [parameter, counter] : llvm::zip_equal(loop_.parameters, counters_))
      v_.values_[parameter] = {b_.CreateLoad(v_.type_of(parameter), counter)};
    for (const auto& [node, outcome] : search_.scalars) {
      Value* holds = outcome ? always(*node, *outcome) : write_scalar(*node);
      if (holds) v_.unless(holds, [&] { b_.CreateBr(too_few); });
    }
    Value* stops = b_.CreateBitCast(stopping_lanes(), b_.getIntNTy(lanes));
    b_.CreateCondBr(b_.CreateIsNull(stops), passed, stopped);
    b_.SetInsertPoint(passed);
    advance(b_.getInt64(lanes), start);
    b_.SetInsertPoint(stopped);
    advance(b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, stops, b_.getTrue()), found);
    b_.SetInsertPoint(too_few);
  }

 private:
  using Predicate = llvm::CmpInst::Predicate;

  Value* times(const Node* value, std::int64_t count) { return llvm::ConstantInt::getSigned(v_.type_of(value), count); }
  Value* in_last_lane(const Node* value) {
    const std::int64_t moved = search_.step_of(value) * (lanes_ - 1);
    return moved == 0 ? v_.scalar(value) : b_.CreateAdd(v_.scalar(value), times(value, moved));
  }

  Value* does_not_wrap(const Node* value, bool is_signed) {
    const Predicate rises = is_signed ? Predicate::ICMP_SLE : Predicate::ICMP_ULE;
    return b_.CreateICmp(search_.step_of(value) >= 0 ? rises : llvm::CmpInst::getSwappedPredicate(rises),
                         v_.scalar(value), in_last_lane(value));
  }

  /// Whether an order holds in all lanes.
  Value* always(Predicate order, const Node* left, const Node* right) {
    const bool is_signed = llvm::CmpInst::isSigned(order);
    return b_.CreateAnd({b_.CreateICmp(order, v_.scalar(left), v_.scalar(right)),
                         b_.CreateICmp(order, in_last_lane(left), in_last_lane(right)), does_not_wrap(left, is_signed),
                         does_not_wrap(right, is_signed)});
  }

  Value* always(const Node& condition, bool outcome) {
    if (search_.steps.contains(&condition) || is_defined_before(&condition, loop_))
      return b_.CreateICmpEQ(v_.scalar(&condition), b_.getInt1(outcome));
    const Node *left = condition.operand(0), *right = condition.operand(1);
    if (condition.op == Op::Eq || condition.op == Op::Ne) {  // They must not meet.
      if (search_.step_of(left) < search_.step_of(right)) std::swap(left, right);
      return b_.CreateICmpUGT(b_.CreateSub(v_.scalar(right), v_.scalar(left)),
                              times(left, (search_.step_of(left) - search_.step_of(right)) * (lanes_ - 1)));
    }
    const Predicate order = condition.op == Op::SLt   ? Predicate::ICMP_SLT
                            : condition.op == Op::SLe ? Predicate::ICMP_SLE
                            : condition.op == Op::ULt ? Predicate::ICMP_ULT
                                                      : Predicate::ICMP_ULE;
    return always(outcome ? order : llvm::CmpInst::getInversePredicate(order), left, right);
  }

  /// Writes the first lane's value. Returns what must hold for the others to follow from it, or null.
  Value* write_scalar(const Node& node) {
    if (is_range_check(node.op)) {
      v_.values_[&node] = {v_.scalar(node.operand(0))};
      return always(Predicate::ICMP_ULT, node.operand(0), node.operand(1));
    }
    v_.write_node(node);
    const bool widens = (node.op == Op::SExt || node.op == Op::ZExt) && search_.step_of(&node) != 0;
    return widens ? does_not_wrap(node.operand(0), node.op == Op::SExt) : nullptr;
  }

  Value* load(const Node& node) {
    const std::int64_t step = search_.step_of(node.operand(1));
    Value* lowest = b_.CreatePtrAdd(v_.scalar(node.operand(0)),
                                    step < 0 ? in_last_lane(node.operand(1)) : v_.scalar(node.operand(1)));
    Value* all = v_.load_at(node, llvm::FixedVectorType::get(v_.memory_type(node.type), lanes_), lowest);
    return b_.CreateTrunc(step < 0 ? b_.CreateVectorReverse(all) : all, vector_type(node));
  }

  llvm::Type* vector_type(const Node& node) const { return llvm::FixedVectorType::get(v_.type_of(&node), lanes_); }

  Value* stopping_lanes() {
    llvm::DenseMap<const Node*, Value*> vectors;
    const auto vector = [&](const Node* value) {
      return vectors.contains(value) ? vectors[value] : b_.CreateVectorSplat(lanes_, v_.scalar(value));
    };
    Value* stops = b_.CreateVectorSplat(lanes_, b_.getFalse());
    for (const auto& [node, outcome] : search_.vectors) {
      if (outcome) {
        stops = b_.CreateOr(*outcome ? b_.CreateNot(vectors[node]) : vectors[node], stops);
        continue;
      }
      Value* value = node->op == Op::Load
                         ? load(*node)
                         : v_.compute(*node, llvm::map_to_vector(node->operands, vector), vector_type(*node));
      vectors[node] = value;
    }
    return stops;
  }

  void advance(Value* trips, Block* next) {
    for (const auto [parameter, counter] : llvm::zip_equal(loop_.parameters, counters_)) {
      Value* moved = b_.CreateMul(b_.CreateZExtOrTrunc(trips, v_.type_of(parameter)),
                                  times(parameter, search_.step_of(parameter)));
      b_.CreateStore(b_.CreateAdd(v_.scalar(parameter), moved), counter);
    }
    b_.CreateBr(next);
  }

  Vectoriser& v_;
  llvm::IRBuilder<>& b_;
  const Node& loop_;
  const SearchLoop& search_;
  llvm::ArrayRef<Value*> counters_;
  unsigned lanes_ = 1;
};

void Vectoriser::skip_ahead(const Node& loop, llvm::ArrayRef<Value*> counters) {
  const std::optional<SearchLoop> search = SearchLoop::of(loop);
  if (!search) return;
  SearchWriter writer(*this, loop, *search, counters);
  Block* found = new_block();
  constexpr unsigned fewest_lanes = 4;
  unsigned lanes = unit_.plan.vector_bytes / search->widest;
  writer.write_stage(lanes, found);
  while (lanes > fewest_lanes) writer.write_stage(lanes = std::max(lanes / 4, fewest_lanes), found);
  continue_at(found);
}

}  // namespace kc::native
