// Loads whose lanes no single plain instruction can serve. They may read more than the active lanes' elements, but only
// within the pages that those lie in.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/codegen/cpu/vectoriser.hpp"
#include "compiler/codegen/cpu/x86.hpp"

namespace kc::native {

/// The low 32 bits of each lane, computed in 32 bits as far as possible.
Vectoriser::NarrowOffset Vectoriser::narrow_offset(const Node* offset, int depth) {
  llvm::Type *word = b_.getInt32Ty(), *type = type_of(unit_, ir::Type::I32, true);
  const auto operand = [&](std::size_t i) { return narrow_offset(offset->operand(i), depth - 1); };
  if (!is_varying(offset))
    return {b_.CreateMul(ramp(word), splat(b_.CreateTrunc(step(offset), word))), b_.CreateTrunc(scalar(offset), word)};
  const bool widens = offset->op == Op::SExt || offset->op == Op::ZExt;
  if (widens && width_of(offset->operand(0)->type) < 32)
    return {b_.CreateIntCast(vector(offset->operand(0)), type, offset->op == Op::SExt), b_.getInt32(0)};
  if (depth > 0 && (widens || is_range_check(offset->op))) return operand(0);
  const bool scales = offset->op == Op::Mul && variation(offset->operand(1)).is_uniform();
  if (depth == 0 || (offset->op != Op::Add && offset->op != Op::Sub && !scales))
    return {b_.CreateTrunc(vector(offset), type), b_.getInt32(0)};
  const NarrowOffset x = operand(0), y = operand(1);
  const auto op = scales                  ? llvm::Instruction::Mul
                  : offset->op == Op::Add ? llvm::Instruction::Add
                                          : llvm::Instruction::Sub;
  return {b_.CreateBinOp(op, x.own, scales ? splat(y.common) : y.own), b_.CreateBinOp(op, x.common, y.common)};
}

/// Gives each idle lane the value of an active one.
llvm::Value* Vectoriser::tamed(Value* all) {
  return mask_ ? b_.CreateSelect(mask_, all, splat(b_.CreateExtractElement(all, lowest_lane(mask_)))) : all;
}

std::vector<llvm::Value*> Vectoriser::lane_addresses(const Node& access, const LaneAddress& place) {
  std::vector<Value*> found;
  // In a loop that does not diverge the mask stays the same, and so do these distances.
  const bool is_steady = tunes_masked_accesses() && !is_in_divergent_branch();
  if (place.first && (!mask_ || is_steady)) {
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      Value* taken = b_.getInt64(lane);
      if (mask_) taken = b_.CreateSelect(b_.CreateExtractElement(mask_, lane), taken, lowest_lane(mask_));
      found.push_back(b_.CreatePtrAdd(place.first, b_.CreateMul(place.step, taken)));
    }
  } else if (const auto [base, offsets] = narrow_place(access); base) {
    Value* all = tamed(offsets);
    for (unsigned lane = 0; lane < lanes_; ++lane)
      found.push_back(b_.CreatePtrAdd(base, b_.CreateExtractElement(all, lane)));
  } else {
    Value* all = tamed(addresses(place));
    for (unsigned lane = 0; lane < lanes_; ++lane) found.push_back(b_.CreateExtractElement(all, lane));
  }
  return found;
}

// Accesses that differ by a small constant share their offsets.
std::pair<llvm::Value*, llvm::Value*> Vectoriser::narrow_place(const Node& access) {
  constexpr std::int64_t reach = 1 << 20;
  const auto [offset, constant] = analysis::split_offset(access);
  if (access.operand(0)->kind() != ir::Kind::Leaf || !unit_.plan.has_small_arrays || !offset ||
      std::abs(constant) > reach)
    return {};
  const NarrowOffset narrow = narrow_offset(offset);
  return {b_.CreatePtrAdd(scalar(access.operand(0)), b_.getInt64(constant)),
          b_.CreateAdd(narrow.own, splat(narrow.common))};
}

llvm::Value* Vectoriser::gather(const Node& node, const LaneAddress& place) {
  llvm::Type *element = memory_type(node.type), *type = llvm::FixedVectorType::get(element, lanes_);
  const int size = size_of(node.type);
  if (unit_.has_fast_gathers && (mask_ || !place.first)) {
    const auto gather_at = [&](llvm::Type* as, Value* places) {
      return scoped(node, b_.CreateMaskedGather(as, places, unaligned, mask_, llvm::Constant::getNullValue(as)));
    };
    const auto [base, offsets] = narrow_place(node);
    if (size >= 4) return gather_at(type, base ? b_.CreatePtrAdd(base, offsets) : addresses(place));
    if (base) {
      Value* skew = b_.CreateAnd(b_.CreatePtrToInt(base, b_.getInt32Ty()), 3);
      Value *first_word = b_.CreatePtrAdd(base, b_.CreateNeg(skew)), *bytes = b_.CreateAdd(offsets, splat(skew));
      Value* starts = b_.CreateAnd(bytes, ~3U);
      if (size > 1)  // A member of a packed struct may cross the end of an aligned word.
        starts = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, starts, b_.CreateSub(bytes, splat(b_.getInt32(2))));
      Value* words = gather_at(offsets->getType(), b_.CreatePtrAdd(first_word, starts));
      return shift_out_of_words(b_, words, b_.CreateSub(bytes, starts), element);
    }
  }
  Value* value = llvm::PoisonValue::get(type);
  for (const auto [lane, at] : llvm::enumerate(lane_addresses(node, place)))
    value = b_.CreateInsertElement(value, load_at(node, element, at), lane);
  return value;
}

// If the lanes of each register lie within one vector that starts at its first lane and ends in the same page, that is
// loaded and shuffled.
llvm::Value* Vectoriser::gather_near(const Node& node, const LaneAddress& place) {
  if (!unit_.plan.has_small_arrays) return gather(node, place);
  const NarrowOffset narrow = narrow_offset(node.operand(1));
  const unsigned bytes = unit_.plan.vector_bytes, size = size_of(node.type), count = bytes / std::max(size, 4U);
  Value *base = scalar(node.operand(0)), *offsets = tamed(narrow.own);
  llvm::SmallVector<int> leaders;
  for (unsigned lane = 0; lane < lanes_; ++lane) leaders.push_back(static_cast<int>(lane - lane % count));
  Value* distances = b_.CreateSub(offsets, b_.CreateShuffleVector(offsets, leaders));
  Value* are_near = b_.CreateNot(any(b_.CreateIsNotNull(b_.CreateAnd(distances, ~(bytes - size)))));
  std::vector<Value*> starts, pieces;
  for (unsigned first = 0; first < lanes_; first += count)
    are_near = b_.CreateAnd(
        are_near, is_in_one_page(starts.emplace_back(b_.CreatePtrAdd(
                                     base, b_.CreateAdd(b_.CreateExtractElement(offsets, first), narrow.common))),
                                 bytes));
  Value* result = variable(type_of(&node));
  const auto load_apart = [&] { b_.CreateStore(gather(node, place), result); };
  unless(are_near, load_apart, [&] {
    llvm::Type* type = llvm::FixedVectorType::get(memory_type(node.type), bytes / size);
    for (const auto [i, start] : llvm::enumerate(starts)) {
      Value* own = b_.CreateShuffleVector(distances, llvm::createSequentialMask(i * count, count, 0));
      pieces.push_back(permute(b_, load_at(node, type, start), own));
    }
    b_.CreateStore(pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b_, pieces), result);
  });
  return b_.CreateLoad(type_of(&node), result);
}

llvm::Value* Vectoriser::is_in_one_page(Value* first, std::uint64_t bytes) {
  constexpr std::uint64_t page = 4096;
  return b_.CreateICmpULE(b_.CreateAnd(b_.CreatePtrToInt(first, b_.getInt64Ty()), page - 1), b_.getInt64(page - bytes));
}

// Before AVX-512 only words have masked loads. Some lane is active, so a vector within one page can be loaded whole.
llvm::Value* Vectoriser::masked_load(const Node& node, Value* lowest, Value* mask) {
  llvm::Type *element = memory_type(node.type), *type = llvm::FixedVectorType::get(element, lanes_);
  const std::uint64_t size = size_of(node.type);
  if (has_masked_moves(unit_.plan.vector_bytes, size))
    return scoped(node, b_.CreateMaskedLoad(type, lowest, unaligned, mask, llvm::Constant::getNullValue(type)));
  Value* result = variable(type);
  const auto load_each = [&] {
    const llvm::SaveAndRestore oriented(mask_, mask);
    const auto load = [&](Value* lane) { return load_at(node, element, b_.CreateGEP(element, lowest, lane)); };
    b_.CreateStore(for_each_active_lane(node.type == ir::Type::I1 ? ir::Type::I8 : node.type, load), result);
  };
  unless(is_in_one_page(lowest, lanes_ * size), load_each,
         [&] { b_.CreateStore(b_.CreateFreeze(load_at(node, type, lowest)), result); });
  return b_.CreateLoad(type, result);
}

}  // namespace kc::native
