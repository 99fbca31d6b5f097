// Loops whose trips are the lanes: several vectors at a time, then one at a time, then the rest under a mask.
// If the vectors must first test their addresses, the rest is left to scalar code.
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/codegen/cpu/partial_sums.hpp"
#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {

using analysis::Choice, analysis::next_value;

class Vectoriser::LoopWriter {
 public:
  LoopWriter(Vectoriser& owner, const Node& node, const LaneLoop& loop)
      : v_(owner), b_(owner.b_), node_(node), loop_(loop) {
    for (const auto [parameter, first] : llvm::zip_equal(node.parameters, node.operands))
      b_.CreateStore(v_.scalar(first), state_[parameter] = v_.variable(scalar_type(parameter)));
    ir::Function count("trips", {loop.counted.counter->type, loop.counted.bound->type}, {ir::Type::I64});
    ir::Builder builder(count);
    builder.exit(&count.body(), {loop.counted.trips(builder, count.body().parameters[0], count.body().parameters[1])});
    v_.write_function(count, {state_of(loop.counted.counter), v_.scalar(loop.counted.bound)});
    b_.CreateStore(v_.scalar(count.body().results[0]), left_ = v_.variable(b_.getInt64Ty()));
    b_.CreateStore(b_.getFalse(), has_faulted_ = v_.variable(b_.getInt1Ty()));
    for (const Node* parameter : node.parameters)
      if (is_own_sum(parameter)) v_.start_sum(*parameter);
  }

  /// Runs all the whole vectors of so many lanes, and if `is_last` the trips after those.
  void write_stage(unsigned lanes, bool is_last) {
    const llvm::SaveAndRestore width(v_.lanes_, lanes);
    const llvm::SaveAndRestore wide(v_.is_wide_, true);
    Block *start = v_.new_block(), *test = v_.new_block(), *trip = v_.new_block(), *rest = v_.new_block(),
          *after = v_.new_block();
    const auto repeat = [&](Value* lane) { repeat_trips_before(lane, rest); };
    const llvm::SaveAndRestore on_fault(
        v_.after_fault_, v_.unit_.repeating_loops.contains(&node_) ? repeat : llvm::function_ref<void(Value*)>());
    b_.CreateCondBr(b_.CreateICmpUGE(left(), b_.getInt64(is_last ? 1 : lanes)), start, after);
    b_.SetInsertPoint(start);
    for (const Node* parameter : node_.parameters) {
      if (loop_.reductions.contains(parameter)) start_totals(parameter, first_totals(parameter));
    }
    for (const Choice& choice : loop_.choices) {
      for (const Node* parameter : choice.parameters) start_totals(parameter, v_.splat(state_of(parameter)));
      start_totals(clock_of(choice), v_.splat(llvm::Constant::getAllOnesValue(scalar_type(loop_.counted.counter))));
    }
    v_.continue_at(test);
    b_.CreateCondBr(b_.CreateICmpUGE(left(), b_.getInt64(lanes)), trip, rest);
    b_.SetInsertPoint(trip);
    if (loop_.is_tested()) v_.unless(are_apart(), [&] { b_.CreateBr(rest); });
    write_trips(b_.getInt64(lanes));
    b_.CreateBr(test);
    b_.SetInsertPoint(rest);
    if (is_last) {
      v_.unless(b_.CreateIsNull(left()), [&] {
        const llvm::SaveAndRestore masked(v_.mask_, v_.first_lanes(left()));
        write_trips(left());
      });
    }
    for (const Node* parameter : node_.parameters)
      if (loop_.reductions.contains(parameter) && !loop_.mask_totals.contains(parameter)) hand_over_totals(parameter);
    for (const Choice& choice : loop_.choices) {
      Value* lane = winning_lane(choice);
      for (const Node* parameter : choice.parameters)
        b_.CreateStore(b_.CreateExtractElement(totals_of(parameter), lane), state_[parameter]);
    }
    v_.continue_at(after);
  }

  Value* left() { return b_.CreateLoad(b_.getInt64Ty(), left_); }
  Value* has_faulted() { return b_.CreateLoad(b_.getInt1Ty(), has_faulted_); }

  /// A parameter after the last stage, or a value from outside the loop.
  Value* final_value(const Node* value) {
    if (!state_.contains(value)) return v_.scalar(value);
    return is_own_sum(value) ? v_.finish_sum(*value, state_of(value)) : state_of(value);
  }

 private:
  llvm::Type* scalar_type(const Node* value) const { return type_of(v_.unit_, value->type, false); }
  Value* state_of(const Node* parameter) { return b_.CreateLoad(scalar_type(parameter), state_[parameter]); }
  Value* totals_of(const Node* parameter) {
    return b_.CreateLoad(totals_[parameter]->getAllocatedType(), totals_[parameter]);
  }
  void start_totals(const Node* key, Value* first) {
    b_.CreateStore(first, totals_[key] = v_.prologue_.CreateAlloca(first->getType()));
  }

  /// Starts the vector again, without the trips from the one that has faulted. Any fault that they meet is an earlier
  /// one. After tested vectors, the scalar loop finds the fault for itself.
  void repeat_trips_before(Value* lane, Block* rest) {
    if (!loop_.is_tested()) {
      b_.CreateStore(lane, left_);
      b_.CreateStore(b_.getTrue(), has_faulted_);
    }
    b_.CreateBr(rest);
  }

  /// The key of a choice's further totals: how many trips were left when each lane last replaced its values.
  static const Node* clock_of(const Choice& choice) { return next_value(*choice.parameters[0]); }

  /// LLVM then keeps the counter in 64 bits.
  bool cannot_wrap(const Node* counter) const {
    return llvm::any_of(node_.regions[0],
                        [&](const Node* node) {
                          return node->op == Op::SExt && node->immediate && node->operand(0) == counter;
                        }) &&
           std::abs(analysis::constant_step(*counter)->integer()) <= 1 << 20;
  }

  bool is_own_sum(const Node* parameter) const {
    return ir::find_or(loop_.reductions, parameter) == Op::Add && !loop_.running_sums.contains(parameter);
  }

  std::optional<NarrowTerm> narrow_term(const Node* parameter) const {
    return loop_.reductions.contains(parameter) ? NarrowTerm::added_to(*parameter) : std::nullopt;
  }

  Value* next_mask_total(const Node* parameter) {
    const auto [condition, place] = loop_.mask_totals.at(parameter);
    Value *bits = v_.bits(v_.active(v_.vector(condition))), *total = state_of(parameter);
    const auto resized = [&](Value* value) { return b_.CreateZExtOrTrunc(value, total->getType()); };
    if (!place) return b_.CreateAdd(total, resized(b_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, bits)));
    // A shift's count is taken modulo the width, so the bits wrap round.
    for (unsigned half = v_.lanes_ / 2; half >= total->getType()->getIntegerBitWidth(); half /= 2)
      bits = b_.CreateOr(bits, b_.CreateLShr(bits, half));
    bits = resized(bits);
    return b_.CreateOr(
        total, b_.CreateIntrinsic(total->getType(), llvm::Intrinsic::fshl, {bits, bits, resized(v_.scalar(place))}));
  }

  /// The lanes start from the total so far if to count it twice does no harm. Otherwise they need not wait for it.
  Value* first_totals(const Node* parameter) {
    const Op op = loop_.reductions.at(parameter);
    if (op != Op::Add && op != Op::Mul && op != Op::Xor) return v_.splat(state_of(parameter));
    const std::optional<NarrowTerm> term = narrow_term(parameter);
    llvm::Type* type =
        llvm::FixedVectorType::get(scalar_type(parameter), term ? term->lanes_of_sums(v_.lanes_) : v_.lanes_);
    return is_float(parameter->type) ? llvm::ConstantFP::get(type, op == Op::Mul ? 1 : -0.0)
                                     : llvm::ConstantInt::get(type, op == Op::Mul);
  }

  /// At the end of a stage.
  void hand_over_totals(const Node* parameter) {
    if (loop_.reductions.at(parameter) != Op::Add) {
      b_.CreateStore(combined_totals(parameter), state_[parameter]);
      return;
    }
    llvm::AllocaInst* variable = v_.sums_[parameter];
    Value *sums = b_.CreateLoad(variable->getAllocatedType(), variable), *totals = totals_of(parameter);
    for (unsigned first = 0; first < lanes_of(totals->getType()); first += lanes_of(sums->getType())) {
      Value* part = lanes_or_zeros(b_, totals, first, lanes_of(sums->getType()));
      sums = is_float(parameter->type) ? b_.CreateFAdd(sums, part) : b_.CreateAdd(sums, part);
    }
    b_.CreateStore(sums, variable);
  }

  Value* combined_totals(const Node* parameter) {
    Value *all = totals_of(parameter), *before = state_of(parameter);
    switch (const Op op = loop_.reductions.at(parameter)) {
      case Op::Mul:
        return is_float(parameter->type) ? b_.CreateFMulReduce(before, all)
                                         : b_.CreateMul(before, b_.CreateMulReduce(all));
      case Op::And: return b_.CreateAndReduce(all);
      case Op::Or: return b_.CreateOrReduce(all);
      case Op::Xor: return b_.CreateXor(before, b_.CreateXorReduce(all));
      default: return extreme_of(all, op);
    }
  }

  Value* extreme_of(Value* all, Op op) {
    if (op == Op::SMin || op == Op::UMin) return b_.CreateIntMinReduce(all, op == Op::SMin);
    if (op == Op::SMax || op == Op::UMax) return b_.CreateIntMaxReduce(all, op == Op::SMax);
    const auto beyond = op == Op::FMin ? llvm::FCmpInst::FCMP_OLT : llvm::FCmpInst::FCMP_OGT;
    for (unsigned half = v_.lanes_ / 2; half > 0; half /= 2) {
      Value* low = b_.CreateShuffleVector(all, llvm::createSequentialMask(0, half, 0));
      Value* high = b_.CreateShuffleVector(all, llvm::createSequentialMask(half, half, 0));
      Value* is_beyond = b_.CreateFCmp(beyond, high, low);
      all = b_.CreateSelect(b_.CreateOr(is_beyond, b_.CreateFCmpUNO(low, low)), high, low);
    }
    return b_.CreateExtractElement(all, std::uint64_t{0});
  }

  /// Of the lanes that hold the extreme, the one whose trip came first or last. If the extreme is a NaN, it was there
  /// from the start, and all lanes agree.
  Value* winning_lane(const Choice& choice) {
    Value *times = totals_of(clock_of(choice)), *tied = v_.splat(b_.getTrue());
    if (choice.best) {
      Value* all = totals_of(choice.best);
      tied = b_.CreateCmp(is_float(choice.best->type) ? llvm::CmpInst::FCMP_UEQ : llvm::CmpInst::ICMP_EQ, all,
                          v_.splat(extreme_of(all, choice.extreme)));
    }
    Value* never = llvm::ConstantInt::getSigned(times->getType(), choice.keeps_first ? 0 : -1);
    Value* time = extreme_of(b_.CreateSelect(tied, times, never), choice.keeps_first ? Op::UMax : Op::UMin);
    Value* winners = b_.CreateAnd(tied, b_.CreateICmpEQ(times, v_.splat(time)));
    if (choice.keeps_first) return v_.lowest_lane(winners);
    Value* above = b_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, v_.bits(winners), b_.getTrue());
    return b_.CreateSub(b_.getInt64(v_.lanes_ - 1), b_.CreateZExt(above, b_.getInt64Ty()));
  }

  Value* step_of(const Node* induction) {
    const bool is_real = is_float(induction->type);
    Value* step = is_real ? llvm::ConstantFP::getNegativeZero(scalar_type(induction))
                          : llvm::Constant::getNullValue(scalar_type(induction));
    for (const Node* term : loop_.inductions.at(induction).added)
      step = b_.CreateBinOp(is_real ? llvm::Instruction::FAdd : llvm::Instruction::Add, step, v_.scalar(term));
    for (const Node* term : loop_.inductions.at(induction).subtracted)
      step = b_.CreateBinOp(is_real ? llvm::Instruction::FSub : llvm::Instruction::Sub, step, v_.scalar(term));
    return step;
  }

  /// A parameter's lanes at the start of a vector of trips. Those of a delay come later.
  LaneValues lanes_of_parameter(const Node* parameter) {
    if (narrow_term(parameter)) return {llvm::PoisonValue::get(v_.type_of(parameter))};
    if (totals_.contains(parameter)) return {totals_of(parameter)};
    if (!loop_.inductions.contains(parameter)) return {state_of(parameter)};
    Value* step = step_of(parameter);
    if (is_integer(parameter->type)) return {state_of(parameter), step};
    Value* places = b_.CreateUIToFP(v_.ramp(b_.getInt32Ty()), v_.type_of(parameter));
    // Lane 0 must not see an infinite step.
    Value* moved = b_.CreateInsertElement(b_.CreateFMul(places, v_.splat(step)),
                                          llvm::ConstantFP::getNegativeZero(step->getType()), std::uint64_t{0});
    return {b_.CreateFAdd(v_.splat(state_of(parameter)), moved)};
  }

  /// Gives their lanes to the delayed parameters that `user` is the first to read.
  void write_delays(const Node* user) {
    for (const Node* parameter : node_.parameters) {
      if (!loop_.delays.contains(parameter) || loop_.delays.at(parameter).first_use != user) continue;
      for (const Node* value : loop_.delays.at(parameter).needed) {
        if (value->op != Op::Parameter) v_.write_node(*value);
        if (!loop_.delays.contains(value)) continue;
        v_.values_[value] = {b_.CreateShuffleVector(v_.splat(state_of(value)), v_.vector(next_value(*value)),
                                                    llvm::createSequentialMask(v_.lanes_ - 1, v_.lanes_, 0))};
      }
    }
  }

  /// A counter or an induction after so many trips.
  Value* advanced(const Node* parameter, Value* count) {
    llvm::Type* type = scalar_type(parameter);
    if (is_float(parameter->type))
      return b_.CreateFAdd(state_of(parameter), b_.CreateFMul(b_.CreateSIToFP(count, type), step_of(parameter)));
    return b_.CreateAdd(state_of(parameter), b_.CreateMul(b_.CreateTrunc(count, type), v_.step(parameter)), "", false,
                        !loop_.inductions.contains(parameter) && cannot_wrap(parameter));
  }

  /// Whether the next vector passes the tests of its addresses.
  Value* are_apart() {
    for (const Node* parameter : node_.parameters)
      if (analysis::constant_step(*parameter)) v_.values_[parameter] = {state_of(parameter)};
    for (const Node* node : loop_.overlaps.addressing)
      is_range_check(node->op) ? v_.pass_index(*node) : v_.write_node(*node);
    Value* all = b_.getTrue();
    for (const analysis::Overlap& test : loop_.overlaps.tests) {
      // Within one object, LLVM can more often see that the distance stays the same.
      const auto place = [&](const Node* access) {
        if (test.from->operand(0) == test.to->operand(0)) return v_.scalar(access->operand(1));
        return b_.CreatePtrToInt(v_.place_of(*access).first, b_.getInt64Ty());
      };
      const auto [low, high] = test.unsafe_distances(static_cast<int>(v_.lanes_));
      Value* from = place(test.from);
      Value* past_low = b_.CreateSub(b_.CreateSub(place(test.to), from), b_.getInt64(low));
      all = b_.CreateAnd(b_.CreateICmpUGT(past_low, b_.getInt64(high - low)), all);
    }
    return all;
  }

  /// `count` lanes are active.
  void write_trips(Value* count) {
    const Node* condition = loop_.counted.test->operand(0);
    for (const Node* parameter : node_.parameters) v_.values_[parameter] = lanes_of_parameter(parameter);
    v_.values_[condition] = {b_.getInt1(leaving_arm(*loop_.counted.test) == 1)};
    for (const Node* node : node_.regions[0]) {
      write_delays(node);
      if (node != loop_.counted.test && node != condition && node->op != Op::Next &&
          !llvm::is_contained(loop_.serial_nodes, node))
        v_.write_node(*node);
    }
    for (const Choice& choice : loop_.choices) {
      Value *holds = v_.vector(choice.condition), *times = totals_of(clock_of(choice));
      Value* now = v_.splat(b_.CreateTrunc(b_.CreateSub(left(), b_.getInt64(1)), times->getType()->getScalarType()));
      b_.CreateStore(b_.CreateSelect(v_.active(choice.replaces_if ? holds : b_.CreateNot(holds)), now, times),
                     totals_[clock_of(choice)]);
    }
    if (!loop_.serial_parameters.empty()) write_serial_part(count);
    for (const Node* parameter : node_.parameters) {
      if (loop_.mask_totals.contains(parameter)) {
        b_.CreateStore(next_mask_total(parameter), state_[parameter]);
      } else if (const std::optional<NarrowTerm> term = narrow_term(parameter)) {
        const auto vector_of = [&](const Node* value) { return v_.vector(value); };
        Value* sums = term->partial_sums(b_, vector_of, v_.mask_, v_.unit_.plan.vector_bytes);
        b_.CreateStore(b_.CreateAdd(totals_of(parameter), sums), totals_[parameter]);
      } else if (totals_.contains(parameter)) {
        Value* totals = v_.vector(next_value(*parameter));
        b_.CreateStore(v_.mask_ ? b_.CreateSelect(v_.mask_, totals, totals_of(parameter)) : totals, totals_[parameter]);
      } else if (loop_.delays.contains(parameter)) {
        b_.CreateStore(v_.in_lane(next_value(*parameter), b_.CreateSub(count, b_.getInt64(1))), state_[parameter]);
      } else if (!llvm::is_contained(loop_.serial_parameters, parameter)) {
        b_.CreateStore(advanced(parameter, count), state_[parameter]);
      }
    }
    b_.CreateStore(b_.CreateSub(left(), count), left_);
  }

  /// The next values of the serial parameters: in one lane, or in all of them as if each were the first.
  std::vector<Value*> next_serial_values(bool in_all, llvm::function_ref<Value*(const Node*)> input) {
    llvm::DenseMap<const Node*, Value*> own;
    for (const Node* parameter : loop_.serial_parameters)
      own[parameter] = in_all ? v_.splat(state_of(parameter)) : state_of(parameter);
    const auto value_of = [&](const Node* value) { return own.contains(value) ? own[value] : input(value); };
    for (const Node* node : loop_.serial_nodes) {
      Value* value =
          v_.compute(*node, llvm::map_to_vector(node->operands, value_of), type_of(v_.unit_, node->type, in_all));
      own[node] = value;
    }
    std::vector<Value*> values;
    for (const Node* parameter : loop_.serial_parameters) values.push_back(value_of(next_value(*parameter)));
    return values;
  }

  void write_serial_part(Value* count) {
    const auto each_lane = [&] {
      std::map<const Node*, std::function<Value*(Value*)>> readers;
      for (const Node* node : loop_.serial_nodes) {
        for (const Node* operand : node->operands)
          if (v_.is_varying(operand) && !readers.contains(operand) &&
              !llvm::is_contained(loop_.serial_nodes, operand) && !llvm::is_contained(loop_.serial_parameters, operand))
            readers[operand] = v_.lane_reader(v_.vector(operand));
      }
      Value* lane = nullptr;
      const auto in_lane = [&](const Node* value) {
        return readers.contains(value) ? readers[value](lane) : v_.in_lane(value, lane);
      };
      v_.write_axis(lane, b_.getInt64(0), count, 1, false, [&] {
        for (const auto [parameter, value] :
             llvm::zip_equal(loop_.serial_parameters, next_serial_values(false, in_lane)))
          b_.CreateStore(value, state_[parameter]);
      });
    };
    if (!loop_.seldom_changes) return each_lane();
    Value* changes = v_.splat(b_.getFalse());
    const auto in_all = [&](const Node* value) { return v_.vector(value); };
    for (const auto [parameter, value] : llvm::zip_equal(loop_.serial_parameters, next_serial_values(true, in_all))) {
      llvm::Type* bits = value->getType()->getWithNewType(b_.getIntNTy(width_of(parameter->type)));
      changes = b_.CreateOr(changes, b_.CreateICmpNE(b_.CreateBitOrPointerCast(value, bits),
                                                     b_.CreateBitOrPointerCast(v_.splat(state_of(parameter)), bits)));
    }
    v_.unless(b_.CreateNot(v_.any(v_.active(changes))), each_lane);
  }

  Vectoriser& v_;
  llvm::IRBuilder<>& b_;
  const Node& node_;
  const LaneLoop& loop_;
  llvm::DenseMap<const Node*, Value*> state_;  ///< Variables: each parameter before the trips that are left.
  llvm::DenseMap<const Node*, llvm::AllocaInst*>
      totals_;  ///< In a stage, a reduction's or a choice's vector takes the place of that.
  Value *left_, *has_faulted_;
};

void Vectoriser::write_lane_loop(const Node& node, const LaneLoop& loop) {
  LoopWriter writer(*this, node, loop);
  if (loop.vectors > 1) writer.write_stage(loop.most_lanes(), false);
  writer.write_stage(loop.lanes, true);
  if (unit_.repeating_loops.contains(&node))
    unless(b_.CreateNot(writer.has_faulted()), [&] { b_.CreateRet(enumerator(Status::Fault)); });
  for (const auto [result, value] : llvm::zip_equal(node.results, loop.counted.exit->operands))
    values_[result] = {writer.final_value(value)};
}

void Vectoriser::run_tested_vectors(const Node& loop, llvm::ArrayRef<Value*> parameters) {
  const auto found = unit_.derived.loops.find(&loop);
  if (found == unit_.derived.loops.end()) return;
  const LaneLoop& form = found->second;
  const unsigned whole = form.lanes, fewest = form.has_short_vectors ? 4 : whole;
  LoopWriter writer(*this, loop, form);
  Block *vectors = new_block(), *after = new_block();
  b_.CreateCondBr(b_.CreateICmpUGE(writer.left(), b_.getInt64(fewest)), vectors, after);
  b_.SetInsertPoint(vectors);
  if (form.vectors > 1) writer.write_stage(form.most_lanes(), false);
  writer.write_stage(whole, false);
  if (fewest < whole) {  // Not after a failed test: each short vector would then wait for the store of the one before.
    Block *tail = new_block(), *done = new_block();
    b_.CreateCondBr(b_.CreateICmpULT(writer.left(), b_.getInt64(whole)), tail, done);
    b_.SetInsertPoint(tail);
    writer.write_stage(fewest, false);
    continue_at(done);
  }
  for (const auto [parameter, variable] : llvm::zip_equal(loop.parameters, parameters))
    b_.CreateStore(writer.final_value(parameter), variable);
  continue_at(after);
}

void Vectoriser::start_sum(const Node& total) {
  const unsigned widest = unit_.derived.loops.at(total.owner).most_lanes();
  const std::optional<NarrowTerm> term = NarrowTerm::added_to(total);
  llvm::Type* type =
      llvm::FixedVectorType::get(type_of(unit_, total.type, false),
                                 std::min<unsigned>(unit_.plan.lanes, term ? term->lanes_of_sums(widest) : widest));
  b_.CreateStore(is_float(total.type) ? llvm::ConstantFP::getNegativeZero(type) : llvm::Constant::getNullValue(type),
                 sums_[&total] = prologue_.CreateAlloca(type));
}

llvm::Value* Vectoriser::finish_sum(const Node& total, Value* start) {
  Value* all = b_.CreateLoad(sums_[&total]->getAllocatedType(), sums_[&total]);
  return is_float(total.type) ? b_.CreateFAddReduce(start, all) : b_.CreateAdd(start, b_.CreateAddReduce(all));
}

void Vectoriser::write_around_lane_loops(const Node& loop) {
  const auto& running = unit_.derived.running_sums;
  for (const Node* result : loop.results)
    if (running.contains(result)) start_sum(*running.at(result));
  write_construct(loop);
  for (const Node* result : loop.results)
    if (running.contains(result)) values_[result] = {finish_sum(*running.at(result), scalar(result))};
}

}  // namespace kc::native
