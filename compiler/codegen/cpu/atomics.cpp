// Atomic operations. Those on memory that no other thread uses are plain loads and stores.
#include "compiler/codegen/cpu/vectoriser.hpp"
#include "compiler/codegen/cpu/x86.hpp"

namespace kc::native {

/// What the operation leaves in memory.
llvm::Value* Vectoriser::updated(const Node& node, Value* old, Value* value, Value* lane) {
  const bool is_min = node.op == Op::AtomicMin;
  if (node.op == Op::AtomicSwap) return value;
  if (node.op == Op::AtomicLoad) return old;
  if (node.op == Op::AtomicAnd) return b_.CreateAnd(old, value);
  if (node.op == Op::AtomicOr) return b_.CreateOr(old, value);
  if (node.op == Op::AtomicXor) return b_.CreateXor(old, value);
  if (node.op == Op::AtomicAdd) return is_float(node.type) ? b_.CreateFAdd(old, value) : b_.CreateAdd(old, value);
  if (node.op == Op::AtomicCas) {
    llvm::Type* word = b_.getIntNTy(width_of(node.type));
    Value* matches = b_.CreateICmpEQ(b_.CreateBitCast(old, word), b_.CreateBitCast(value, word));
    return b_.CreateSelect(matches, in_lane(node.operand(3), lane), old);
  }
  const auto less = is_float(node.type) ? llvm::CmpInst::FCMP_OLT
                    : node.immediate    ? llvm::CmpInst::ICMP_ULT
                                        : llvm::CmpInst::ICMP_SLT;
  return b_.CreateSelect(b_.CreateCmp(less, is_min ? value : old, is_min ? old : value), value, old);
}

llvm::Value* Vectoriser::write_plain_update(const Node& node) {
  const auto update = [&](Value* at, Value* value, Value* lane) {
    Value* old = load_at(node, value->getType(), at);
    if (node.op != Op::AtomicLoad) store_at(node, updated(node, old, value, lane), at);
    return old;
  };
  if (!is_wide_ || mask_) {
    return for_each_active_lane(node.type, [&](Value* lane) {
      Value* at = b_.CreatePtrAdd(in_lane(node.operand(0), lane), in_lane(node.operand(1), lane));
      return update(at, in_lane(node.operand(2), lane), lane);
    });
  }
  const LaneAddress place = place_of(node);
  if (node.op != Op::AtomicCas && place.step == b_.getInt64(size_of(node.type)))
    return update(place.first, vector(node.operand(2)), nullptr);
  Value* results = llvm::PoisonValue::get(type_of(&node));
  for (const auto [i, at] : llvm::enumerate(lane_addresses(node, place)))
    results = b_.CreateInsertElement(results, update(at, in_lane(node.operand(2), b_.getInt64(i)), b_.getInt64(i)), i);
  return results;
}

/// Adds all lanes at once, if their results are not used and their addresses allow it. `is_own` says that no other
/// thread uses the memory.
bool Vectoriser::write_vector_sum(const Node& node, bool is_own) {
  if (!is_wide_ || lanes_ == 1 || !unit_.unread_sums.contains(&node)) return false;
  const llvm::Align align(size_of(node.type));
  const LaneAddress place = place_of(node);
  if (place.step == b_.getInt64(0)) {
    llvm::Constant* nothing = is_float(node.type) ? llvm::ConstantFP::getNegativeZero(type_of(unit_, node.type, false))
                                                  : b_.getIntN(width_of(node.type), 0);
    Value* values = mask_ ? b_.CreateSelect(mask_, vector(node.operand(2)), splat(nothing)) : vector(node.operand(2));
    llvm::CallInst* total = is_float(node.type) ? b_.CreateFAddReduce(nothing, values) : b_.CreateAddReduce(values);
    if (is_float(node.type)) total->setHasAllowReassoc(true);
    if (is_own) {
      Value* old = load_at(node, total->getType(), place.first);
      store_at(node, updated(node, old, total, nullptr), place.first);
    } else {
      b_.CreateAtomicRMW(is_float(node.type) ? llvm::AtomicRMWInst::FAdd : llvm::AtomicRMWInst::Add, place.first, total,
                         align, llvm::AtomicOrdering::AcquireRelease);
    }
    return true;
  }
  if (!is_own || !mask_ || place.step != b_.getInt64(align.value()) ||
      !has_masked_moves(unit_.plan.vector_bytes, size_of(node.type)))
    return false;
  Value* old = scoped(node, b_.CreateMaskedLoad(type_of(unit_, node.type, true), place.first, align, mask_));
  scoped(node, b_.CreateMaskedStore(updated(node, old, vector(node.operand(2)), nullptr), place.first, align, mask_));
  return true;
}

llvm::Value* Vectoriser::write_atomic(const Node& node) {
  const Node* object = node.operand(0);
  const bool is_own = object->kind() == ir::Kind::Object ||
                      (object->op == Op::Argument && unit_.module.arguments[object->immediate].is_privatised);
  if (write_vector_sum(node, is_own)) return llvm::PoisonValue::get(type_of(&node));
  if (is_own) return write_plain_update(node);
  using Operation = llvm::AtomicRMWInst;
  // So that a lock protects plain accesses. On x86 it is the same instruction as a relaxed one.
  constexpr auto ordered = llvm::AtomicOrdering::AcquireRelease;
  const llvm::Align align(size_of(node.type));
  llvm::Type *type = type_of(unit_, node.type, false), *word = b_.getIntNTy(width_of(node.type));
  return for_each_active_lane(node.type, [&](Value* lane) -> Value* {
    Value *at = b_.CreatePtrAdd(in_lane(node.operand(0), lane), in_lane(node.operand(1), lane)),
          *value = in_lane(node.operand(2), lane);
    const auto exchange = [&](Value* expected, Value* desired) {
      return b_.CreateAtomicCmpXchg(at, b_.CreateBitCast(expected, word), b_.CreateBitCast(desired, word), align,
                                    ordered, llvm::AtomicOrdering::Acquire);
    };
    const auto update = [&](Operation::BinOp operation) {
      return b_.CreateAtomicRMW(operation, at, value, align, ordered);
    };
    const bool is_min = node.op == Op::AtomicMin;
    if (node.op == Op::AtomicCas)
      return b_.CreateBitCast(b_.CreateExtractValue(exchange(value, in_lane(node.operand(3), lane)), 0), type);
    const auto load = [&](llvm::AtomicOrdering ordering) {
      llvm::LoadInst* loaded = b_.CreateAlignedLoad(type, at, align);
      loaded->setAtomic(ordering);
      return loaded;
    };
    if (node.op == Op::AtomicLoad) return load(llvm::AtomicOrdering::Acquire);
    if (node.op == Op::AtomicSwap) return update(Operation::Xchg);
    if (node.op == Op::AtomicAnd) return update(Operation::And);
    if (node.op == Op::AtomicOr) return update(Operation::Or);
    if (node.op == Op::AtomicXor) return update(Operation::Xor);
    if (node.op == Op::AtomicAdd) return update(is_float(node.type) ? Operation::FAdd : Operation::Add);
    if (!is_float(node.type))
      return update(node.immediate ? (is_min ? Operation::UMin : Operation::UMax)
                                   : (is_min ? Operation::Min : Operation::Max));
    Block *retry = new_block(), *after = new_block();
    continue_at(retry);
    Value* old = load(llvm::AtomicOrdering::Monotonic);
    b_.CreateCondBr(b_.CreateExtractValue(exchange(old, updated(node, old, value, lane)), 1), after, retry);
    b_.SetInsertPoint(after);
    return old;
  });
}

}  // namespace kc::native
