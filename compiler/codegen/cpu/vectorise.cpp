#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include "compiler/analysis/provenance.hpp"
#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {

using ir::Op;
using Form = analysis::Variation::Form;

namespace {

/// The parameters that every function starts with. A callee's go on with the position and the mask.
enum Parameter : std::uint8_t { slots_parameter, box_parameter, scratch_parameter, fault_parameter, common_parameters };

}  // namespace

Unit::Unit(const ir::Module& body, const VectorPlan& how, llvm::Module& output)
    : module(body),
      plan(how),
      target(output),
      derived(body, how),
      lanes(how.lanes),
      frame(analysis::stack_frame_of(body, Op::Private)),
      shared(analysis::stack_frame_of(body, Op::Shared)),
      vectors(body.group.empty() ? 1
                                 : body.group_size() / body.group[how.lane_axis] *
                                       llvm::divideCeilSigned(body.group[how.lane_axis], how.index_lanes())),
      sites(ir::fault_sites(body)) {
  walk(body, [&](const ir::Node& node) {  // A value comes before its uses.
    if (node.op == Op::AtomicAdd) unread_sums.insert(&node);
    for (const ir::Node* operand : node.operands) unread_sums.erase(operand);
  });
  if (how.along_loops) {
    const analysis::Aliasing aliasing(body, how.disjoint);
    for (const auto& [loop, form] : derived.loops)
      if (analysis::must_repeat_after_fault(*loop, aliasing)) repeating_loops.insert(loop);
  }
  llvm::LLVMContext& context = output.getContext();
  for (const ir::Global& global : body.globals) {
    llvm::Constant* bytes = llvm::ConstantDataArray::getString(context, global.bytes, false);
    auto* data = new llvm::GlobalVariable(output, bytes->getType(), true, llvm::GlobalValue::PrivateLinkage, bytes);
    data->setAlignment(llvm::Align(ir::max_alignment));
    globals.push_back(data);
  }
  if (!how.disjoint) return;
  llvm::MDBuilder metadata(context);
  llvm::MDNode* domain = metadata.createAnonymousAliasScopeDomain();
  std::vector<llvm::Metadata*> scopes;
  for (const ir::Argument& argument : body.arguments)
    scopes.push_back(argument.type == ir::Type::Ptr ? metadata.createAnonymousAliasScope(domain) : nullptr);
  for (llvm::Metadata* own : scopes) {
    std::vector<llvm::Metadata*> others;
    llvm::copy_if(scopes, std::back_inserter(others),
                  [&](const llvm::Metadata* scope) { return scope && scope != own; });
    alias_scopes.emplace_back(own ? llvm::MDNode::get(context, own) : nullptr,
                              own ? llvm::MDNode::get(context, others) : nullptr);
  }
}

Vectoriser::Vectoriser(Unit& unit, llvm::Function* function)
    : unit_(unit),
      lanes_(unit.lanes),
      is_wide_(unit.plan.index_lanes() > 1),
      function_(function),
      b_(new_block()),
      prologue_(function->getContext()),
      slots_(function->getArg(slots_parameter)),
      scratch_(function->getArg(scratch_parameter)),
      fault_(function->getArg(fault_parameter)),
      box_(function->getArg(box_parameter)) {
  for (unsigned i = 0; i < common_parameters; ++i) function->addParamAttr(i, llvm::Attribute::NoAlias);
  Block* start = new_block();
  prologue_.SetInsertPoint(b_.CreateBr(start));
  b_.SetInsertPoint(start);
  position_.fill(b_.getInt64(0));
  locate(unit.module.location);
  if (unit.plan.fast_math) {
    llvm::FastMathFlags flags = llvm::FastMathFlags::getFast();
    flags.setNoNaNs(false);
    flags.setNoInfs(false);
    b_.setFastMathFlags(flags);
  }
}

llvm::Type* Vectoriser::type_of(const Unit& unit, ir::Type type, bool varying) {
  llvm::LLVMContext& context = unit.target.getContext();
  llvm::Type* element = type == ir::Type::Ptr   ? llvm::PointerType::getUnqual(context)
                        : type == ir::Type::F32 ? llvm::Type::getFloatTy(context)
                        : type == ir::Type::F64
                            ? llvm::Type::getDoubleTy(context)
                            : static_cast<llvm::Type*>(llvm::Type::getIntNTy(context, width_of(type)));
  return varying ? llvm::FixedVectorType::get(element, unit.lanes) : element;
}

llvm::Value* Vectoriser::scalar(const Node* value) {
  if (value->kind() == ir::Kind::Object) return object_address(*value);
  if (value->kind() != ir::Kind::Leaf) return values_.at(value).value;
  llvm::Type* type = type_of(unit_, value->type, false);
  const auto word = [](llvm::IRBuilder<>& b, llvm::Type* as, Value* base, std::uint64_t i) {
    return b.CreateLoad(as, b.CreateConstGEP1_64(b.getInt64Ty(), base, i));
  };
  switch (value->op) {
    case Op::Constant:
      if (value->type == ir::Type::Ptr) return llvm::Constant::getNullValue(type);
      return b_.CreateBitCast(b_.getIntN(width_of(value->type), value->immediate), type);
    case Op::Undefined: return llvm::Constant::getNullValue(type);
    case Op::Global: return unit_.globals[value->immediate];
    case Op::LaunchIndex: return index(value->immediate);
    case Op::ThreadIndex: return thread(value->immediate);
    case Op::BoxFirst: return word(b_, type, box_, value->immediate);
    case Op::BoxLast: return b_.CreateSub(word(b_, type, box_, ir::max_launch_rank + value->immediate), b_.getInt64(1));
    case Op::Argument: {
      Value*& loaded = arguments_[value->immediate];
      if (!loaded)
        loaded = prologue_.CreateTrunc(word(prologue_, memory_type(value->type), slots_, value->immediate), type);
      return loaded;
    }
    default: KC_UNREACHABLE("the cpu device met a leaf that it cannot run");
  }
}

llvm::Value* Vectoriser::step(const Node* value) {
  const analysis::Variation v = variation(value);
  return v.form == Form::Strided ? values_.at(value).step : llvm::ConstantInt::getSigned(type_of(value), v.step);
}

llvm::Value* Vectoriser::vector(const Node* value) {
  if (is_varying(value)) return scalar(value);
  Value* first = splat(scalar(value));
  return variation(value).is_uniform() ? first
                                       : b_.CreateAdd(first, b_.CreateMul(ramp(type_of(value)), splat(step(value))));
}

llvm::Value* Vectoriser::in_lane(const Node* value, Value* lane) {
  if (is_varying(value)) return b_.CreateExtractElement(scalar(value), lane);
  if (variation(value).is_uniform()) return scalar(value);
  return b_.CreateAdd(scalar(value), b_.CreateMul(b_.CreateZExtOrTrunc(lane, type_of(value)), step(value)));
}

std::function<llvm::Value*(llvm::Value*)> Vectoriser::lane_reader(Value* all) {
  if (Value* same = llvm::getSplatValue(all)) return [same](Value*) { return same; };
  llvm::Type* type = all->getType()->getScalarType();
  Value* stored = type->isIntegerTy(1) ? b_.CreateZExt(all, all->getType()->getWithNewBitWidth(8)) : all;
  Value* copy = variable(stored->getType());
  b_.CreateStore(stored, copy);
  return [this, type, copy, element = stored->getType()->getScalarType()](Value* lane) {
    return b_.CreateTrunc(b_.CreateLoad(element, b_.CreateGEP(element, copy, lane)), type);
  };
}

void Vectoriser::write_function(const ir::Function& function, llvm::ArrayRef<Value*> arguments) {
  for (const auto [parameter, argument] : llvm::zip_equal(function.body().parameters, arguments))
    values_[parameter] = {argument};
  write_construct(function.body());
}

void Vectoriser::write_entry(const ir::Module* guard) {
  Value *accumulators = function_->getArg(common_parameters), *task = function_->getArg(common_parameters + 1);
  if (guard) {
    unless(b_.CreateICmpNE(task, enumerator(Task::Guard)), [&] {
      const llvm::IRBuilderBase::FastMathFlagGuard exact(b_);
      b_.clearFastMathFlags();
      write_construct(guard->entry().body());
      b_.CreateStore(scalar(guard->entry().body().results[1]), accumulators);
      b_.CreateRet(b_.CreateSelect(scalar(guard->entry().body().results[0]), enumerator(Status::Done),
                                   enumerator(Status::GuardFailed)));
    });
  }
  if (unit_.module.is_reduction()) {
    write_reduction(accumulators, task);
  } else {
    write_box_loops(0);
  }
  b_.CreateRet(enumerator(Status::Done));
}

llvm::FunctionType* Vectoriser::callee_type(const Unit& unit, const ir::Function& function) {
  std::vector<llvm::Type*> types(common_parameters, type_of(unit, ir::Type::Ptr, false));
  types.insert(types.end(), std::tuple_size_v<decltype(position_)>, type_of(unit, ir::Type::I64, false));
  types.push_back(type_of(unit, ir::Type::I32, true));
  for (const Node* parameter : function.body().parameters)
    types.push_back(type_of(unit, parameter->type, unit.uniformity.of(parameter).is_varying()));
  types.insert(types.end(), function.body().results.size(), types[0]);
  return llvm::FunctionType::get(type_of(unit, ir::Type::I32, false), types, false);
}

void Vectoriser::write_callee(const ir::Function& function) {
  unsigned next = common_parameters;
  for (Value*& coordinate : position_) coordinate = function_->getArg(next++);
  Value* mask = function_->getArg(next++);
  if (is_wide_) mask_ = b_.CreateIsNeg(mask);
  std::vector<Value*> arguments(function.body().parameters.size());
  for (Value*& argument : arguments) argument = function_->getArg(next++);
  write_function(function, arguments);
  for (const Node* result : function.body().results) b_.CreateStore(scalar(result), function_->getArg(next++));
  b_.CreateRet(enumerator(Status::Done));
}

std::int64_t vectorise(const ir::Module& body, const ir::Module* guard, const VectorPlan& plan, llvm::Module& target,
                       SourceLines* lines, bool has_fast_gathers) {
  Unit unit(body, plan, target);
  unit.lines = lines;
  unit.has_fast_gathers = has_fast_gathers;
  llvm::Type* pointer = llvm::PointerType::getUnqual(target.getContext());
  llvm::Type* word = llvm::Type::getInt32Ty(target.getContext());
  auto* entry_type = llvm::FunctionType::get(word, {pointer, pointer, pointer, pointer, pointer, word}, false);
  unit.functions.push_back(llvm::Function::Create(entry_type, llvm::Function::ExternalLinkage, body_symbol, target));
  if (body.is_reduction()) unit.functions.resize(ir::phase_count);  // The entry holds all the phases.
  for (std::size_t i = unit.functions.size(); i < body.functions.size(); ++i) {
    unit.functions.push_back(llvm::Function::Create(Vectoriser::callee_type(unit, body.functions[i]),
                                                    llvm::Function::InternalLinkage, "", target));
    unit.functions.back()->addFnAttr(llvm::Attribute::NoInline);  // specialise_calls has decided that.
  }
  for (std::size_t i = 0; i < body.functions.size(); ++i) {
    llvm::Function* function = unit.functions[i];
    if (!function) continue;
    function->setDoesNotThrow();
    // LLVM's own estimate of 1 / sqrt(x) is NaN at 0 and at infinity. See over_odd_power_of_root.
    function->addFnAttr("reciprocal-estimates", "none");
    // Otherwise a spilled vector may straddle two cache lines.
    function->addFnAttr(llvm::Attribute::getWithStackAlignment(target.getContext(), llvm::Align(plan.vector_bytes)));
    for (const char* attribute : {"min-legal-vector-width", "prefer-vector-width"})
      function->addFnAttr(attribute, std::to_string(8 * plan.vector_bytes));
    Vectoriser vectoriser(unit, function);
    if (i == 0) {
      vectoriser.write_entry(guard);
    } else {
      vectoriser.write_callee(body.functions[i]);
    }
  }
  return unit.frame.size * plan.index_lanes() * unit.vectors + unit.shared.size;
}

}  // namespace kc::native
