// The loops that take the lanes over a box of launch indices or over a group, and the accumulators of a reduction.

#include <llvm/Support/SaveAndRestore.h>

#include "compiler/codegen/cpu/vectoriser.hpp"
#include "compiler/schedule/cpu/divisions.hpp"

namespace kc::native {

/// Each run of `body` does the work of `block` indices in each lane.
void Vectoriser::write_axis(Value*& index, Value* first, Value* end, int block, bool holds_lanes,
                            llvm::function_ref<void()> body) {
  Value *const counter = variable(b_.getInt64Ty()), *const outer_index = index;
  b_.CreateStore(first, counter);
  const bool is_lane_axis = std::exchange(holds_lanes, holds_lanes && is_wide_);
  enum class Tail : std::uint8_t { None, Masked };
  const auto write_loop = [&](int repeats, Tail tail) {
    const std::int64_t stride = std::int64_t{block} * (holds_lanes ? lanes_ : 1);
    Block *test = new_block(), *trip = new_block(), *after = new_block();
    continue_at(test);
    index = b_.CreateLoad(b_.getInt64Ty(), counter);
    Value* needed = b_.getInt64(tail == Tail::None ? repeats * stride : 1);
    b_.CreateCondBr(b_.CreateICmpSLE(index, b_.CreateNSWSub(end, needed)), trip, after);
    b_.SetInsertPoint(trip);
    b_.CreateStore(b_.CreateNSWAdd(index, b_.getInt64(repeats * stride)), counter);
    const llvm::SaveAndRestore outer_mask(mask_);
    if (tail == Tail::Masked) mask_ = first_lanes(b_.CreateSub(end, index));
    for (int repeat = 0; repeat < repeats; ++repeat) {
      body();
      index = b_.CreateNSWAdd(index, b_.getInt64(stride));
    }
    b_.CreateBr(test);
    b_.SetInsertPoint(after);
  };
  const VectorPlan& plan = unit_.plan;
  const auto* extent = llvm::dyn_cast<llvm::ConstantInt>(end);
  if (is_lane_axis && plan.repeats > 1 && !extent) write_loop(plan.repeats, Tail::None);
  if (!holds_lanes || (extent && extent->getZExtValue() % lanes_ == 0)) {
    write_loop(1, Tail::None);
  } else {
    if (plan.overlaps_tail) {
      Block *long_row = new_block(), *after = new_block();
      b_.CreateCondBr(b_.CreateICmpSGE(b_.CreateSub(end, first), b_.getInt64(lanes_)), long_row, after);
      b_.SetInsertPoint(long_row);
      write_loop(1, Tail::None);
      Value* is_done = b_.CreateICmpEQ(b_.CreateLoad(b_.getInt64Ty(), counter), end);
      b_.CreateStore(b_.CreateSelect(is_done, end, b_.CreateNSWSub(end, b_.getInt64(lanes_))), counter);
      b_.CreateCondBr(is_done, after, long_row);
      b_.SetInsertPoint(after);
    } else if (plan.unmasked_main && (!extent || extent->getZExtValue() > lanes_)) {
      write_loop(1, Tail::None);
    }
    const llvm::SaveAndRestore<unsigned> fewer(lanes_, plan.tail_lanes);
    if (plan.masked_tail) write_loop(1, Tail::Masked);
  }
  index = outer_index;
}

void Vectoriser::write_box_loops(int axis) {
  if (axis == unit_.plan.loop_axes) return accumulate(unit_.module.entry(), load_accumulators());
  const auto bound = [&](int i) { return b_.CreateLoad(b_.getInt64Ty(), word_at(box_, i)); };
  const auto inner = [&] { write_box_loops(axis + 1); };
  Value *first = bound(axis), *end = bound(ir::max_launch_rank + axis);
  const bool holds_lanes = axis == unit_.plan.lane_axis && unit_.module.group.empty();
  if (holds_lanes && !unit_.derived.divisions.empty()) return write_runs(first, end, inner);
  write_axis(index(axis), first, end, axis == unit_.plan.block.axis ? unit_.plan.block.count : 1, holds_lanes, inner);
}

// A run ends where a quotient changes, or a dividend wraps.
void Vectoriser::write_runs(Value* first, Value* end, llvm::function_ref<void()> body) {
  Value *&own = index(unit_.plan.lane_axis), *const start = variable(b_.getInt64Ty());
  const llvm::SaveAndRestore outer_index(own);
  b_.CreateStore(first, start);
  Block *test = new_block(), *run = new_block(), *after = new_block();
  continue_at(test);
  own = b_.CreateLoad(b_.getInt64Ty(), start);
  b_.CreateCondBr(b_.CreateICmpSLT(own, end), run, after);
  b_.SetInsertPoint(run);

  llvm::DenseSet<const Node*> written;
  const std::function<void(const Node*)> evaluate = [&](const Node* value) {
    if (value->kind() == ir::Kind::Leaf || !written.insert(value).second) return;
    llvm::for_each(value->operands, evaluate);
    write_pure(*value);
  };
  Value* others = b_.CreateSub(b_.CreateSub(end, own), b_.getInt64(1));  // The indices after the first.
  for (const Node* division : unit_.derived.divisions) {
    evaluate(division);
    at_run_first_[division] = scalar(division);
    Value *x = scalar(division->operand(0)), *by = scalar(division->operand(1)),
          *one = llvm::ConstantInt::get(x->getType(), 1);
    Value* left = b_.CreateNot(x);
    if (division->op == ir::Op::UDiv || division->op == ir::Op::URem) {
      by = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, by, one);
      left = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, left,
                                      b_.CreateSub(b_.CreateSub(by, one), b_.CreateURem(x, by)));
    } else {
      // The bits that count up. Of a mask, those below its lowest zero.
      left = b_.CreateAnd(left, division->op == ir::Op::And ? b_.CreateAnd(by, b_.CreateNot(b_.CreateAdd(by, one)))
                                                            : b_.CreateSub(b_.CreateShl(one, by), one));
    }
    others = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, others, b_.CreateZExt(left, b_.getInt64Ty()));
  }
  Value* run_end = b_.CreateAdd(b_.CreateAdd(own, others), b_.getInt64(1));
  b_.CreateStore(run_end, start);
  const llvm::SaveAndRestore open_run(run_first_, own);
  write_axis(own, run_first_, run_end, 1, true, body);
  b_.CreateBr(test);
  b_.SetInsertPoint(after);
}

llvm::Value* Vectoriser::in_run(const Node& node) {
  Value* first = run_first_ ? at_run_first_.lookup(&node) : nullptr;
  if (!first || !schedule::is_remainder(node)) return first;
  return b_.CreateAdd(first, b_.CreateTrunc(b_.CreateSub(index(unit_.plan.lane_axis), run_first_), first->getType()));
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
    values.push_back(b_.CreateLoad(type_of(unit_, part, is_wide_), accumulator));
  return values;
}

/// Writes the function, and makes its results the active lanes' accumulators. Only a reduction has any.
void Vectoriser::accumulate(const ir::Function& function, llvm::ArrayRef<Value*> arguments) {
  write_function(function, arguments);
  for (const auto [result, accumulator] : llvm::zip_equal(function.body().results, accumulators_)) {
    Value* value = is_wide_ ? vector(result) : scalar(result);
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
  for (const ir::Type part : parts) accumulators_.push_back(variable(type_of(unit_, part, is_wide_)));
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
  if (is_wide_) write_rounds(b_.getInt64(llvm::Log2_32(lanes_)));
  b_.CreateBr(give);

  b_.SetInsertPoint(join);
  std::vector<Value*> pair = given(2);
  for (Value*& value : pair) value = is_wide_ ? splat(value) : value;
  accumulate(unit_.module.functions[ir::combine_phase], pair);
  continue_at(give);
  for (const auto [i, accumulator] : llvm::enumerate(load_accumulators()))
    b_.CreateStore(is_wide_ ? b_.CreateExtractElement(accumulator, std::uint64_t{0}) : accumulator,
                   word_at(accumulators, i));
  b_.CreateBr(after);

  b_.SetInsertPoint(finish);
  write_function(unit_.module.functions[ir::finish_phase], given(1));
  continue_at(after);
}

}  // namespace kc::native
