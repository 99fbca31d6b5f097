// The loops that take the lanes over a box of launch indices or over a group, and the accumulators of a reduction.

#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {

/// Each run of `body` does the work of `block` indices in each lane.
void Vectoriser::write_axis(Value*& index, Value* first, Value* end, int block, bool holds_lanes,
                            llvm::function_ref<void()> body) {
  Value *const counter = variable(b_.getInt64Ty()), *const outer_index = index;
  b_.CreateStore(first, counter);
  const std::int64_t stride = std::int64_t{block} * (holds_lanes ? lanes_ : 1);
  enum class Mask : std::uint8_t { None, Once, Always };
  const auto write_loop = [&](int repeats, Mask mask) {
    Block *test = new_block(), *trip = new_block(), *after = new_block();
    b_.CreateBr(test);
    b_.SetInsertPoint(test);
    index = b_.CreateLoad(b_.getInt64Ty(), counter);
    Value* needed = b_.getInt64(mask == Mask::None ? repeats * stride : 1);
    b_.CreateCondBr(b_.CreateICmpSLE(index, b_.CreateNSWSub(end, needed)), trip, after);
    b_.SetInsertPoint(trip);
    Value* outer_mask = mask_;
    if (mask != Mask::None) {
      Value* left = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b_.CreateSub(end, index), b_.getInt64(lanes_));
      mask_ = b_.CreateICmpSLT(ramp(b_.getInt32Ty()), splat(b_.CreateTrunc(left, b_.getInt32Ty())));
    }
    for (int repeat = 0; repeat < repeats; ++repeat) {
      body();
      index = b_.CreateNSWAdd(index, b_.getInt64(stride));
    }
    mask_ = outer_mask;
    b_.CreateStore(index, counter);
    b_.CreateBr(mask == Mask::Once ? after : test);
    b_.SetInsertPoint(after);
  };
  const VectorPlan& plan = unit_.plan;
  const auto* extent = llvm::dyn_cast<llvm::ConstantInt>(end);
  if (holds_lanes && plan.repeats > 1 && !extent) write_loop(plan.repeats, Mask::None);
  if (!holds_lanes || lanes_ == 1 || !plan.masked_tail || (extent && extent->getZExtValue() % lanes_ == 0)) {
    write_loop(1, Mask::None);
  } else if (plan.unmasked_main && (!extent || extent->getZExtValue() > lanes_)) {
    write_loop(1, Mask::None);
    write_loop(1, Mask::Once);
  } else {
    write_loop(1, Mask::Always);
  }
  index = outer_index;
}

void Vectoriser::write_box_loops(int axis) {
  if (axis == unit_.plan.loop_axes) return accumulate(unit_.module.entry(), load_accumulators());
  const auto bound = [&](int i) { return b_.CreateLoad(b_.getInt64Ty(), word_at(box_, i)); };
  write_axis(index(axis), bound(axis), bound(ir::max_launch_rank + axis),
             axis == unit_.plan.block.axis ? unit_.plan.block.count : 1,
             axis == unit_.plan.lane_axis && unit_.module.group.empty(), [&] { write_box_loops(axis + 1); });
}

/// `count` is a variable that holds how many vectors of the group have run.
void Vectoriser::write_thread_loops(int axis, const Node& barrier_region, Value* count) {
  if (!count) b_.CreateStore(b_.getInt64(0), count = variable(b_.getInt64Ty()));
  if (axis < unit_.module.rank())
    return write_axis(thread(axis), b_.getInt64(0), b_.getInt64(unit_.module.group[axis]), 1,
                      axis == unit_.plan.lane_axis, [&] { write_thread_loops(axis + 1, barrier_region, count); });
  vector_number() = b_.CreateLoad(b_.getInt64Ty(), count);
  b_.CreateStore(b_.CreateNSWAdd(vector_number(), b_.getInt64(1)), count);
  write_construct(barrier_region);
  vector_number() = b_.getInt64(0);
}

std::vector<llvm::Value*> Vectoriser::load_accumulators() {
  std::vector<Value*> values;
  for (const auto [part, accumulator] : llvm::zip_equal(unit_.module.accumulator, accumulators_))
    values.push_back(b_.CreateLoad(type_of(unit_, part, lanes_ > 1), accumulator));
  return values;
}

/// Writes the function, and makes its results the active lanes' accumulators. Only a reduction has any.
void Vectoriser::accumulate(const ir::Function& function, llvm::ArrayRef<Value*> arguments) {
  write_function(function, arguments);
  for (const auto [result, accumulator] : llvm::zip_equal(function.body().results, accumulators_)) {
    Value* value = lanes_ > 1 ? vector(result) : scalar(result);
    b_.CreateStore(mask_ ? b_.CreateSelect(mask_, value, b_.CreateLoad(value->getType(), accumulator)) : value,
                   accumulator);
  }
}

// In each round, lane l combines the accumulators of lanes 2l and 2l + 1, modulo the width. Every lane therefore holds
// a true accumulator of some indices, and the user's function never sees garbage.
void Vectoriser::write_rounds(Value* count) {
  llvm::SmallVector<int> even, odd;
  for (unsigned lane = 0; lane < lanes_; ++lane) {
    even.push_back(static_cast<int>(2 * lane % lanes_));
    odd.push_back(even.back() + 1);
  }
  Value* round = nullptr;
  write_axis(round, b_.getInt64(0), count, 1, false, [&] {
    std::vector<Value*> arguments;
    for (const auto& half : {even, odd})
      for (Value* accumulator : load_accumulators()) arguments.push_back(b_.CreateShuffleVector(accumulator, half));
    accumulate(unit_.module.functions[ir::combine_phase], arguments);
  });
}

void Vectoriser::write_reduction(Value* accumulators, Value* task) {
  const ir::Types& parts = unit_.module.accumulator;
  for (const ir::Type part : parts) accumulators_.push_back(variable(type_of(unit_, part, lanes_ > 1)));
  const auto given = [&](std::size_t count) {
    std::vector<Value*> values;
    for (std::size_t i = 0; i < count * parts.size(); ++i) {
      const ir::Type part = parts[i % parts.size()];
      values.push_back(
          b_.CreateTrunc(b_.CreateLoad(memory_type(part), word_at(accumulators, i)), type_of(unit_, part, false)));
    }
    return values;
  };
  Block *run = new_block(), *join = new_block(), *finish = new_block(), *give = new_block(), *after = new_block();
  llvm::SwitchInst* choice = b_.CreateSwitch(task, run);
  choice->addCase(enumerator(Task::Join), join);
  choice->addCase(enumerator(Task::Finish), finish);

  b_.SetInsertPoint(run);
  accumulate(unit_.module.functions[ir::start_phase], {});
  write_box_loops(0);
  if (lanes_ > 1) write_rounds(b_.getInt64(llvm::Log2_32(lanes_)));
  b_.CreateBr(give);

  b_.SetInsertPoint(join);
  std::vector<Value*> pair = given(2);
  for (Value*& value : pair) value = lanes_ > 1 ? splat(value) : value;
  accumulate(unit_.module.functions[ir::combine_phase], pair);
  b_.CreateBr(give);

  b_.SetInsertPoint(give);
  for (const auto [i, accumulator] : llvm::enumerate(load_accumulators()))
    b_.CreateStore(lanes_ > 1 ? b_.CreateExtractElement(accumulator, std::uint64_t{0}) : accumulator,
                   word_at(accumulators, i));
  b_.CreateBr(after);

  b_.SetInsertPoint(finish);
  write_function(unit_.module.functions[ir::finish_phase], given(1));
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
}

}  // namespace kc::native
