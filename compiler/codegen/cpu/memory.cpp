// Loads and stores, each in the cheapest form that its lanes' addresses allow. An idle lane writes nothing but its own
// private memory.
#include <llvm/Analysis/VectorUtils.h>

#include "compiler/codegen/cpu/vectoriser.hpp"
#include "compiler/codegen/cpu/x86.hpp"

namespace kc::native {

namespace {

std::optional<std::int64_t> constant_of(const llvm::Value* value) {
  const auto* constant = llvm::dyn_cast_or_null<llvm::ConstantInt>(value);
  return constant ? std::optional(constant->getSExtValue()) : std::nullopt;
}

void prefetch(llvm::IRBuilder<>& b, llvm::Value* first, std::int64_t bytes) {
  llvm::Value *for_reading = b.getInt32(0), *into_all_levels = b.getInt32(3), *as_data = b.getInt32(1);
  for (std::int64_t at = 0; at < bytes; at += cache_line)
    b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                      {b.CreatePtrAdd(first, b.getInt64(at)), for_reading, into_all_levels, as_data});
}

}  // namespace

llvm::Type* Vectoriser::memory_type(ir::Type type) const {
  return type_of(unit_, type == ir::Type::I1 ? ir::Type::I8 : type, false);
}

llvm::Instruction* Vectoriser::scoped(const Node& access, llvm::Instruction* instruction) const {
  if (const Node* object = access.operand(0); object->op == Op::Argument && unit_.plan.disjoint) {
    instruction->setMetadata(llvm::LLVMContext::MD_alias_scope, unit_.alias_scopes[object->immediate].first);
    instruction->setMetadata(llvm::LLVMContext::MD_noalias, unit_.alias_scopes[object->immediate].second);
  }
  return instruction;
}

llvm::Value* Vectoriser::load_at(const Node& access, llvm::Type* type, Value* address) {
  return scoped(access, b_.CreateAlignedLoad(type, address, unaligned));
}

void Vectoriser::store_at(const Node& access, Value* value, Value* address) {
  scoped(access, b_.CreateAlignedStore(value, address, unaligned));
}

llvm::Value* Vectoriser::object_address(const Node& object) {
  const std::int64_t lanes = unit_.plan.index_lanes(), copies = lanes * unit_.vectors;
  if (object.op == Op::Shared)
    return b_.CreatePtrAdd(scratch_, b_.getInt64(unit_.frame.size * copies + unit_.shared.offsets.at(&object)));
  // On the stack, LLVM knows that nothing else touches an object, and can keep its vectors in registers.
  constexpr std::int64_t largest_on_stack = 4096;
  const bool is_entry = !function_->hasLocalLinkage();
  if (lanes == 1 && is_entry && unit_.module.group.empty() && unit_.frame.size <= largest_on_stack) {
    llvm::AllocaInst*& own = on_stack_[&object];
    if (own) return own;
    own = prologue_.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), object.operand(0)->immediate));
    own->setAlignment(llvm::Align(cache_line));
    // Otherwise LLVM could drop the check of an index that was never initialised.
    prologue_.CreateMemSet(own, b_.getInt8(0), object.operand(0)->immediate, own->getAlign());
    return own;
  }
  const bool is_interleaved = unit_.accesses.is_interleaved(&object);
  const std::uint64_t size = llvm::alignTo(object.operand(0)->immediate, is_interleaved ? 1 : ir::max_alignment);
  Value* first = b_.CreatePtrAdd(scratch_, b_.CreateAdd(b_.CreateMul(vector_number(), b_.getInt64(size * lanes)),
                                                        b_.getInt64(unit_.frame.offsets.at(&object) * copies)));
  if (lanes == 1 || is_interleaved) return first;
  return b_.CreatePtrAdd(first, b_.CreateMul(ramp(b_.getInt64Ty()), splat(b_.getInt64(size))));
}

Vectoriser::LaneAddress Vectoriser::place_of(const Node& access) {
  const Node *object = unit_.accesses.object_of(access.operand(0)), *offset = access.operand(1);
  Value* base = scalar(object);
  if (unit_.accesses.is_interleaved(object)) {
    Value *lanes = b_.getInt64(lanes_), *size = b_.getInt64(size_of(access.accessed_type()));
    if (variation(offset).is_uniform()) return {b_.CreatePtrAdd(base, b_.CreateMul(scalar(offset), lanes)), size};
    Value* own = b_.CreateMul(ramp(b_.getInt64Ty()), splat(size));
    return {nullptr, nullptr, b_.CreatePtrAdd(base, b_.CreateAdd(b_.CreateMul(vector(offset), splat(lanes)), own))};
  }
  if (is_varying(object) || is_varying(offset)) return {nullptr, nullptr, b_.CreatePtrAdd(base, vector(offset))};
  // LLVM would move each sum out of a loop over threads, and then have no registers for them.
  if (object->op == Op::Shared && offset->has_constant(Op::Add))
    return {b_.CreatePtrAdd(b_.CreatePtrAdd(base, scalar(offset->operand(0))), scalar(offset->operand(1))),
            step(offset)};
  return {b_.CreatePtrAdd(base, scalar(offset)), step(offset)};
}

llvm::Value* Vectoriser::addresses(const LaneAddress& place) {
  if (place.all) return place.all;
  // From a scalar pointer and a step of 0, LLVM 19's InstCombine can make a scalar where a vector is needed.
  return b_.CreatePtrAdd(splat(place.first), b_.CreateMul(ramp(b_.getInt64Ty()), splat(place.step)));
}

llvm::Value* Vectoriser::write_load(const Node& node) {
  llvm::Type *element = memory_type(node.type), *type = llvm::FixedVectorType::get(element, lanes_);
  const std::int64_t size = size_of(node.type);
  const LaneAddress place = place_of(node);
  if (!is_varying(&node)) return b_.CreateTrunc(load_at(node, element, place.first), type_of(&node));

  Value* mask = unit_.accesses.is_interleaved(node.operand(0)) && place.first ? nullptr : mask_;
  const std::int64_t step = constant_of(place.step).value_or(0);
  Value* value = nullptr;
  if (std::abs(step) == size) {
    const auto oriented = [&](Value* lanes) { return step < 0 ? b_.CreateVectorReverse(lanes) : lanes; };
    Value* lowest = b_.CreatePtrAdd(place.first, b_.getInt64(step < 0 ? step * (lanes_ - 1) : 0));
    // On AMD's CPUs, masked loads are several times slower than plain ones where they miss the cache.
    constexpr std::int64_t trips_ahead = 256;
    if (is_in_divergent_branch() && node.operand(0)->op == Op::Argument &&
        has_masked_moves(unit_.plan.vector_bytes, size))
      prefetch(b_, b_.CreatePtrAdd(lowest, b_.getInt64(trips_ahead * step)), lanes_ * size);
    value = oriented(mask ? masked_load(node, lowest, oriented(mask)) : load_at(node, type, lowest));
  } else if (!mask && unit_.accesses.is_loaded_whole(node)) {
    // The last vector is moved back, so that it ends with the last lane.
    const auto stride = static_cast<int>(step / size), lanes = static_cast<int>(lanes_);
    std::vector<Value*> parts;
    llvm::SmallVector<int> places;
    for (int part = 0; part < stride; ++part)
      parts.push_back(
          load_at(node, type,
                  b_.CreatePtrAdd(place.first, b_.getInt64(size * (part * lanes - (part == stride - 1 ? part : 0))))));
    for (int at = 0; at < lanes * stride; at += stride)
      places.push_back(at < lanes * (stride - 1) ? at : at + stride - 1);
    value = b_.CreateShuffleVector(llvm::concatenateVectors(b_, parts), places);
  } else {
    value = unit_.accesses.may_be_near(node) ? gather_near(node, place) : gather(node, place);
  }
  return b_.CreateTrunc(value, type_of(&node));
}

void Vectoriser::unless(Value* likely, llvm::function_ref<void()> body, llvm::function_ref<void()> otherwise) {
  Block* after = new_block();
  unless(likely, [&] {
    body();
    b_.CreateBr(after);
  });
  otherwise();
  continue_at(after);
}

void Vectoriser::store_vectors(const Node& node, llvm::ArrayRef<std::pair<Value*, Value*>> stores,
                               Value* misalignment) {
  const Node* object = node.operand(0);
  const std::uint64_t size = size_of(node.accessed_type());
  const auto store_plainly = [&] {
    for (const auto& [value, at] : stores) store_at(node, value, at);
  };
  if (!misalignment || object->op != Op::Argument || !unit_.module.arguments[object->immediate].is_streamed ||
      size < 4 || is_in_loop())
    return store_plainly();
  unless(b_.CreateIsNull(misalignment), store_plainly, [&] {
    for (const auto& [value, at] : stores) {
      const llvm::Align whole(
          std::min<std::uint64_t>(value->getType()->getPrimitiveSizeInBits() / 8, unit_.plan.vector_bytes));
      scoped(node, b_.CreateAlignedStore(value, at, whole))
          ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                        llvm::MDNode::get(b_.getContext(), llvm::ConstantAsMetadata::get(b_.getInt32(1))));
    }
  });
}

void Vectoriser::write_access(const Node& node) {
  const Tile* tile = unit_.accesses.tile_of(node);
  if (tile && is_wide_ && (!mask_ || (!tile->is_dense && (node.op == Op::Load || tunes_masked_accesses()))))
    return write_tile(node, *tile);
  if (node.op == Op::Store) return write_store(node);
  values_[&node] = {node.op == Op::Load ? write_load(node) : write_atomic(node)};
}

void Vectoriser::write_store(const Node& node) {
  const Node* stored = node.operand(2);
  llvm::Type *element = memory_type(stored->type), *type = llvm::FixedVectorType::get(element, lanes_);
  const std::int64_t size = size_of(stored->type);
  const LaneAddress place = place_of(node);
  const std::optional<std::int64_t> step = constant_of(place.step);
  if (step == 0 && variation(stored).is_uniform())
    return store_at(node, b_.CreateZExt(scalar(stored), element), place.first);

  Value* value = b_.CreateZExt(vector(stored), type);
  if (step && std::abs(*step) == size) {
    const auto oriented = [&](Value* lanes) { return *step < 0 ? b_.CreateVectorReverse(lanes) : lanes; };
    Value* lowest = b_.CreatePtrAdd(place.first, b_.getInt64(*step < 0 ? *step * (lanes_ - 1) : 0));
    if (!mask_)
      return store_vectors(node, {{oriented(value), lowest}},
                           b_.CreateAnd(b_.CreatePtrToInt(lowest, b_.getInt64Ty()), unit_.plan.vector_bytes - 1));
    if (unit_.accesses.is_interleaved(node.operand(0)))
      return store_at(node, b_.CreateSelect(mask_, value, load_at(node, type, lowest)), lowest);
    const auto store_masked = [&] {
      if (has_masked_moves(unit_.plan.vector_bytes, size)) {
        scoped(node, b_.CreateMaskedStore(oriented(value), lowest, unaligned, oriented(mask_)));
      } else {
        for_each_active_lane(ir::Type::I8, [&](Value* lane) {
          store_at(node, b_.CreateExtractElement(value, lane),
                   b_.CreatePtrAdd(place.first, b_.CreateMul(lane, place.step)));
          return b_.getInt8(0);
        });
      }
    };
    // A masked store is slow on many CPUs even when every lane is on.
    unless(b_.CreateIsNull(b_.CreateNot(bits(mask_))), store_masked, [&] { store_at(node, oriented(value), lowest); });
  } else if (!mask_) {
    for (const auto [lane, at] : llvm::enumerate(lane_addresses(node, place)))
      store_at(node, b_.CreateExtractElement(value, lane), at);
  } else {
    scoped(node, b_.CreateMaskedScatter(value, addresses(place), unaligned, mask_));
  }
}

}  // namespace kc::native
