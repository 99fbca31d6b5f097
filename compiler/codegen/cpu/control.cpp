// Control flow. Where all lanes agree, it is branches. Where they may not, a lane that exits is blended into its
// construct's results and waits in that construct's mask, while the others go on.
#include <llvm/ADT/ScopeExit.h>

#include <llvm/IR/MDBuilder.h>

#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {

using ir::Kind;
using ir::Op;

namespace {

llvm::MDNode* already_vectorised(llvm::IRBuilder<>& b) {
  llvm::MDBuilder metadata(b.getContext());
  llvm::MDNode* hint = llvm::MDNode::get(
      b.getContext(), {metadata.createString("llvm.loop.isvectorized"), metadata.createConstant(b.getInt32(1))});
  llvm::MDNode* loop = llvm::MDNode::getDistinct(b.getContext(), {nullptr, hint});
  loop->replaceOperandWith(0, loop);
  return loop;
}

}  // namespace

llvm::Value* Vectoriser::lowest_lane(Value* mask) {
  return b_.CreateZExtOrTrunc(b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits(mask), b_.getTrue()),
                              b_.getInt64Ty());
}

// Between blocks, a mask is kept as the words that comparisons give. A vector of bits would be converted each time.
llvm::Value* Vectoriser::load_mask(Value* from) { return b_.CreateIsNeg(b_.CreateLoad(mask_type(), from)); }
void Vectoriser::store_mask(Value* mask, Value* to) { b_.CreateStore(b_.CreateSExt(mask, mask_type()), to); }

void Vectoriser::unless(Value* likely, llvm::function_ref<void()> body) {
  Block *rare = new_block(), *after = new_block();
  b_.CreateCondBr(likely, after, rare, llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights());
  b_.SetInsertPoint(rare);
  body();
  if (!b_.GetInsertBlock()->getTerminator()) b_.CreateBr(after);
  b_.SetInsertPoint(after);
}

llvm::Value* Vectoriser::for_each_active_lane(ir::Type result, llvm::function_ref<Value*(Value*)> body) {
  if (!is_wide_) return body(b_.getInt32(0));
  llvm::Type *type = type_of(unit_, result, true), *set = b_.getIntNTy(lanes_);
  Value *results = variable(type), *pending = variable(set);
  b_.CreateStore(llvm::Constant::getNullValue(type), results);
  b_.CreateStore(bits(full_mask()), pending);
  Block *loop = new_block(), *after = new_block();
  continue_at(loop);
  Value* left = b_.CreateLoad(set, pending);
  Value* lane = lowest_lane(left);
  b_.CreateStore(body(lane), b_.CreateGEP(type->getScalarType(), results, lane));
  left = b_.CreateAnd(left, b_.CreateSub(left, llvm::ConstantInt::get(set, 1)));
  b_.CreateStore(left, pending);
  b_.CreateCondBr(b_.CreateIsNotNull(left), loop, after);
  b_.SetInsertPoint(after);
  return b_.CreateLoad(type, results);
}

llvm::BasicBlock* Vectoriser::innermost_resume() const {
  for (const Construct& construct : llvm::reverse(open_))
    if (construct.resume) return construct.resume;
  KC_UNREACHABLE("lanes part outside any divergent construct");
}

void Vectoriser::write_region(const ir::Region& region) {
  for (const Node* node : region) write_node(*node);
}

void Vectoriser::write_node(const Node& node) {
  if (node.kind() == Kind::Object) return;  // Its address depends on the thread that uses it.
  const auto restore =
      llvm::make_scope_exit([&, outer = b_.getCurrentDebugLocation()] { b_.SetCurrentDebugLocation(outer); });
  locate(node.location);
  if (node.kind() == Kind::Pure) return write_pure(node);
  if (node.kind() == Kind::Check) return write_check(node);
  if (node.accesses_memory()) return write_access(node);
  if (const auto loop = unit_.derived.loops.find(&node); loop != unit_.derived.loops.end() && !loop->second.is_tested())
    return write_lane_loop(node, loop->second);
  switch (node.op) {
    case Op::Block:
    case Op::If: return write_construct(node);
    case Op::Loop: return write_around_lane_loops(node);
    case Op::EachThread: return write_thread_loops(0, node, nullptr);
    case Op::Exit: return write_exit(node);
    case Op::Next: return write_next(node);
    case Op::Call: return write_call(node);
    case Op::Fence: b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent); return;
    case Op::Pause: return write_pause();
    case Op::Print: return write_print(node);
    case Op::Unreachable: b_.CreateUnreachable(); return;
    default: KC_UNREACHABLE("the cpu device met an operation that it cannot run");
  }
}

// All that an exit does but jump. With an empty mask it does nothing. `blended` may also hold lanes that have yet to
// reach the exit's target, since they will bring results of their own.
void Vectoriser::leave(const Node& exit, Value* blended) {
  for (Construct& construct : llvm::reverse(open_)) {
    if (construct.node != exit.owner) {
      construct.is_crossed = true;
      continue;
    }
    for (std::size_t i = 0; i < exit.operands.size(); ++i) {
      const Node* result = exit.owner->results[i];
      Value* value = in_form_of(result, exit.operand(i));
      if (construct.arrived)
        value = b_.CreateSelect(blended, value, b_.CreateLoad(value->getType(), construct.results[i]));
      b_.CreateStore(value, construct.results[i]);
    }
    if (construct.arrived) store_mask(b_.CreateOr(load_mask(construct.arrived), full_mask()), construct.arrived);
    return;
  }
}

void Vectoriser::write_exit(const Node& node) {
  leave(node, full_mask());
  const Construct& target =
      *llvm::find_if(open_, [&](const Construct& construct) { return construct.node == node.owner; });
  b_.CreateBr(target.arrived ? innermost_resume() : target.end);
}

// Idle lanes carry garbage round the loop: their results were taken when they left.
void Vectoriser::write_next(const Node& node) {
  const Construct& loop = open_.back();
  for (std::size_t i = 0; i < node.operands.size(); ++i)
    b_.CreateStore(in_form_of(loop.node->parameters[i], node.operand(i)), loop.parameters[i]);
  if (loop.running) store_mask(full_mask(), loop.running);
  llvm::Instruction* back = b_.CreateBr(loop.header);
  // The trips that are left of a lane loop would not pass LLVM's own tests either.
  if (unit_.derived.loops.contains(loop.node)) back->setMetadata(llvm::LLVMContext::MD_loop, already_vectorised(b_));
}

// In `for (; k < n && test(k); ++k)`, all lanes leave together at the count, which needs no mask.
const ir::Node* Vectoriser::leave_on_uniform_part(const Node& branch) {
  const Node* condition = branch.operand(0);
  const std::optional<std::size_t> arm = leaving_arm(branch);
  if (!arm || condition->op != (*arm == 1 ? Op::And : Op::Or)) return condition;
  const Node* exit = branch.regions[*arm][0];
  for (std::size_t side = 0; side < 2 && exit->op == Op::Exit; ++side) {
    if (!variation(condition->operand(side)).is_uniform()) continue;
    Value* part = scalar(condition->operand(side));
    unless(*arm == 1 ? part : b_.CreateNot(part), [&] { write_exit(*exit); });
    return condition->operand(1 - side);
  }
  return condition;
}

void Vectoriser::write_divergent_if(const Node& node) {
  Value *const entered = full_mask(), *const condition = vector(leave_on_uniform_part(node));
  const std::array masks{active(condition), active(b_.CreateNot(condition))};
  for (std::size_t arm = 0; arm < 2; ++arm) {
    mask_ = masks[arm];
    if (const ir::Region& region = node.regions[arm]; region.size() == 1 && region[0]->op == Op::Exit) {
      leave(*region[0], arm == 0 || !exits_to(node.regions[0], *region[0]->owner) ? entered : mask_);
      continue;
    }
    Block *taken = new_block(), *after = open_.back().resume = new_block();
    b_.CreateCondBr(any(mask_), taken, after);
    b_.SetInsertPoint(taken);
    write_region(node.regions[arm]);
    b_.SetInsertPoint(after);
  }
  b_.CreateBr(open_.back().end);
}

// LLVM does not unroll a short scalar loop that has a check. A second copy, with all its tests, halves the jumps back.
void Vectoriser::write_trips(const Node& loop) {
  constexpr std::size_t short_loop = 32;
  const ir::Region& body = loop.regions[0];
  const bool is_doubled = !is_wide_ && unit_.plan.reason != VectorPlan::Reason::Edge &&
                          count_nodes(body) <= short_loop &&
                          contains(body, [](const Node& node) { return can_fault(node.op); }) &&
                          !contains(body, [](const Node& node) { return node.op == Op::Loop; });
  std::vector<Block*> headers{new_block()};
  if (is_doubled) headers.push_back(new_block());
  b_.CreateBr(headers[0]);
  for (const auto [copy, header] : llvm::enumerate(headers)) {
    b_.SetInsertPoint(header);
    Construct& open = open_.back();
    open.header = headers[(copy + 1) % headers.size()];
    if (open.running) mask_ = load_mask(open.running);
    for (std::size_t i = 0; i < loop.parameters.size(); ++i)
      values_[loop.parameters[i]] = {b_.CreateLoad(type_of(loop.parameters[i]), open.parameters[i])};
    write_region(body);
    if (!is_wide_) mark_counters(body);
  }
}

// LLVM keeps a counter in 64 bits only if it knows that the counter does not wrap. A flagged sext of it says so.
void Vectoriser::mark_counters(const ir::Region& body) {
  std::set<const Node*> counters;
  for (const Node* node : body) {
    if (node->op == Op::SExt && node->immediate) counters.insert(node->operand(0));
    if (!node->has_constant(Op::Add) || !counters.contains(node->operand(0)) ||
        std::abs(node->operand(1)->integer()) > 1 << 20)
      continue;
    if (auto* sum = llvm::dyn_cast<llvm::BinaryOperator>(scalar(node))) sum->setHasNoSignedWrap();
  }
}

void Vectoriser::write_construct(const Node& node) {
  Value* const entry_mask = mask_;
  Construct construct{&node, new_block()};
  for (const Node* result : node.results) construct.results.push_back(variable(type_of(result)));
  if (is_wide_ && unit_.uniformity.diverges(node)) {
    construct.resume = construct.end;
    construct.arrived = variable(mask_type());
    store_mask(splat(b_.getFalse()), construct.arrived);
    for (std::size_t i = 0; i < node.results.size(); ++i)
      b_.CreateStore(llvm::Constant::getNullValue(type_of(node.results[i])), construct.results[i]);
  }
  if (node.op == Op::Loop) {
    for (std::size_t i = 0; i < node.parameters.size(); ++i) {
      construct.parameters.push_back(variable(type_of(node.parameters[i])));
      b_.CreateStore(in_form_of(node.parameters[i], node.operand(i)), construct.parameters[i]);
    }
    if (construct.arrived) store_mask(full_mask(), construct.running = variable(mask_type()));
    if (!is_wide_ && unit_.plan.skips_in_searches) skip_ahead(node, construct.parameters);
    run_tested_vectors(node, construct.parameters);
  }
  open_.push_back(std::move(construct));
  if (node.op == Op::Loop) {
    write_trips(node);
  } else if (node.op != Op::If) {
    write_region(node.regions[0]);
  } else if (!variation(node.operand(0)).is_uniform()) {
    write_divergent_if(node);
  } else {
    const std::array arms{new_block(), new_block()};
    b_.CreateCondBr(scalar(node.operand(0)), arms[0], arms[1]);
    for (std::size_t arm = 0; arm < 2; ++arm) {
      b_.SetInsertPoint(arms[arm]);
      mask_ = entry_mask;
      write_region(node.regions[arm]);
    }
  }
  construct = std::move(open_.back());
  open_.pop_back();

  b_.SetInsertPoint(construct.end);
  mask_ = entry_mask;
  if (construct.arrived && construct.is_crossed) {
    mask_ = load_mask(construct.arrived);
    Block* onward = new_block();
    b_.CreateCondBr(any(mask_), onward, innermost_resume());
    b_.SetInsertPoint(onward);
  }
  for (std::size_t i = 0; i < node.results.size(); ++i)
    values_[node.results[i]] = {b_.CreateLoad(type_of(node.results[i]), construct.results[i])};
}

void Vectoriser::write_pause() {
  Value* goes_on = b_.CreateCall(unit_.target.getOrInsertFunction(pause_symbol, b_.getInt8Ty()));
  unless(b_.CreateIsNotNull(goes_on), [&] { b_.CreateRet(enumerator(Status::Abandoned)); });
}

void Vectoriser::write_call(const Node& node) {
  const Node& callee = unit_.module.functions[node.immediate].body();
  std::vector<Value*> passed{slots_, box_, scratch_, fault_}, results;
  llvm::append_range(passed, position_);
  passed.push_back(b_.CreateSExt(full_mask(), mask_type()));
  for (std::size_t i = 0; i < node.operands.size(); ++i)  // A callee finds an interleaved object by itself.
    passed.push_back(unit_.accesses.is_interleaved(node.operand(i))
                         ? llvm::PoisonValue::get(type_of(callee.parameters[i]))
                         : in_form_of(callee.parameters[i], node.operand(i)));
  for (const Node* result : node.results) passed.push_back(results.emplace_back(variable(type_of(result))));
  Value* status = b_.CreateCall(unit_.functions[node.immediate], passed);
  unless(b_.CreateIsNull(status), [&] { b_.CreateRet(status); });
  for (std::size_t i = 0; i < results.size(); ++i)
    values_[node.results[i]] = {b_.CreateLoad(type_of(node.results[i]), results[i])};
}

void Vectoriser::write_print(const Node& node) {
  Value* values = variable(llvm::ArrayType::get(b_.getInt64Ty(), node.operands.size() + 1));
  const llvm::FunctionCallee print =
      unit_.target.getOrInsertFunction(print_symbol, b_.getVoidTy(), b_.getPtrTy(), b_.getPtrTy());
  for_each_active_lane(ir::Type::I8, [&](Value* lane) {
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      b_.CreateStore(in_lane(node.operand(i), lane), word_at(values, i));
    b_.CreateCall(print, {b_.CreateGlobalString(node.name), values});
    return b_.getInt8(0);
  });
}

}  // namespace kc::native
