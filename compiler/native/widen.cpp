#include <llvm/IR/MDBuilder.h>

#include "compiler/native/widener.hpp"

namespace kc::native {

using ir::Op;
using Form = passes::Variation::Form;

namespace {

/// The parameters that every function starts with. A callee's go on with the launch index and the mask.
enum Parameter : std::uint8_t { slots_parameter, box_parameter, scratch_parameter, fault_parameter, common_parameters };

/// An object can be interleaved if it is only ever accessed directly, and always in pieces of one size.
std::set<const ir::Node*> find_interleaved(const ir::Module& module) {
  std::map<const ir::Node*, std::set<int>> sizes;
  walk(module, [&](const ir::Node& node) {
    const bool is_plain = node.op == Op::Load || node.op == Op::Store;
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      if (node.operand(i)->op == Op::Private)
        sizes[node.operand(i)].insert(is_plain && i == 0 ? size_of(node.accessed_type()) : 0);
  });
  std::set<const ir::Node*> objects;
  for (const auto& [object, used] : sizes)
    if (used.size() == 1 && !used.contains(0)) objects.insert(object);
  return objects;
}

}  // namespace

Unit::Unit(const ir::Module& body, const Plan& how, llvm::Module& output)
    : module(body),
      plan(how),
      target(output),
      uniformity(
          body, how.lanes > 1 ? passes::Uniformity::along_axis(how.lane_axis)
                              : [](const ir::Node&) { return std::optional(passes::Variation::uniform()); }),
      frame(passes::frame_of(body, Op::Private)),
      sites(ir::fault_sites(body)),
      interleaved(how.lanes > 1 ? find_interleaved(body) : std::set<const ir::Node*>{}) {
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

Widener::Widener(Unit& unit, llvm::Function* function)
    : unit_(unit),
      lanes_(unit.plan.lanes),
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
  index_.fill(b_.getInt64(0));
  if (unit.plan.fast_math) {
    llvm::FastMathFlags flags = llvm::FastMathFlags::getFast();
    flags.setNoNaNs(false);
    flags.setNoInfs(false);
    b_.setFastMathFlags(flags);
  }
}

llvm::Type* Widener::type_of(const Unit& unit, ir::Type type, bool varying) {
  llvm::LLVMContext& context = unit.target.getContext();
  llvm::Type* element = type == ir::Type::Ptr   ? llvm::PointerType::getUnqual(context)
                        : type == ir::Type::F32 ? llvm::Type::getFloatTy(context)
                        : type == ir::Type::F64
                            ? llvm::Type::getDoubleTy(context)
                            : static_cast<llvm::Type*>(llvm::Type::getIntNTy(context, width_of(type)));
  return varying ? llvm::FixedVectorType::get(element, unit.plan.lanes) : element;
}

llvm::Value* Widener::variable(llvm::Type* type) { return prologue_.CreateAlloca(type); }

llvm::Value* Widener::ramp(llvm::Type* type) { return b_.CreateStepVector(llvm::FixedVectorType::get(type, lanes_)); }

llvm::Value* Widener::scalar(const Node* value) {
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
    case Op::LaunchIndex: return index_[value->immediate];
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

llvm::Value* Widener::step(const Node* value) {
  const passes::Variation v = variation(value);
  return v.form == Form::Strided ? values_.at(value).step : llvm::ConstantInt::getSigned(type_of(value), v.step);
}

llvm::Value* Widener::vector(const Node* value) {
  if (is_varying(value)) return scalar(value);
  Value* first = splat(scalar(value));
  return variation(value).is_uniform() ? first
                                       : b_.CreateAdd(first, b_.CreateMul(ramp(type_of(value)), splat(step(value))));
}

llvm::Value* Widener::in_lane(const Node* value, Value* lane) {
  if (is_varying(value)) return b_.CreateExtractElement(scalar(value), lane);
  if (variation(value).is_uniform()) return scalar(value);
  return b_.CreateAdd(scalar(value), b_.CreateMul(b_.CreateZExtOrTrunc(lane, type_of(value)), step(value)));
}

void Widener::write_box_loops(int axis, Value* box) {
  if (axis == unit_.module.rank()) return write_construct(unit_.module.entry().body());
  const auto bound = [&](int i) {
    return b_.CreateLoad(b_.getInt64Ty(), b_.CreateConstGEP1_64(b_.getInt64Ty(), box, i));
  };
  Value *counter = variable(b_.getInt64Ty()), *end = bound(ir::max_launch_rank + axis);
  b_.CreateStore(bound(axis), counter);
  // Repeats while at least `least` indices are left.
  const auto write_loop = [&](unsigned stride, unsigned least, bool masked) {
    Block *test = new_block(), *body = new_block(), *after = new_block();
    b_.CreateBr(test);
    b_.SetInsertPoint(test);
    Value* index = index_[axis] = b_.CreateLoad(b_.getInt64Ty(), counter);
    b_.CreateCondBr(b_.CreateICmpSLE(index, b_.CreateNSWSub(end, b_.getInt64(least))), body, after);
    b_.SetInsertPoint(body);
    Value* outer_mask = mask_;
    if (masked) {
      Value* left = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b_.CreateSub(end, index), b_.getInt64(lanes_));
      mask_ = b_.CreateICmpSLT(ramp(b_.getInt32Ty()), splat(b_.CreateTrunc(left, b_.getInt32Ty())));
    }
    write_box_loops(axis + 1, box);
    mask_ = outer_mask;
    b_.CreateStore(b_.CreateNSWAdd(index, b_.getInt64(stride)), counter);
    masked&& unit_.plan.unmasked_main ? b_.CreateBr(after) : b_.CreateBr(test);
    b_.SetInsertPoint(after);
  };
  if (axis != unit_.plan.lane_axis || lanes_ == 1) return write_loop(1, 1, false);
  if (unit_.plan.unmasked_main) write_loop(lanes_, lanes_, false);
  write_loop(lanes_, 1, true);
}

void Widener::write_entry(const ir::Module* guard) {
  const auto finish = [&](Status status) { b_.CreateRet(b_.getInt32(static_cast<std::uint32_t>(status))); };
  if (guard) {
    const llvm::IRBuilderBase::FastMathFlagGuard exact(b_);
    b_.clearFastMathFlags();
    write_construct(guard->entry().body());
    unless(scalar(guard->entry().body().results[0]), [&] { finish(Status::GuardFailed); });
  }
  unless(b_.CreateIsNotNull(fault_), [&] { finish(Status::Done); });
  write_box_loops(0, box_);
  finish(Status::Done);
}

llvm::FunctionType* Widener::callee_type(const Unit& unit, const ir::Function& function) {
  std::vector<llvm::Type*> types(common_parameters, type_of(unit, ir::Type::Ptr, false));
  types.insert(types.end(), ir::max_launch_rank, type_of(unit, ir::Type::I64, false));
  types.push_back(type_of(unit, ir::Type::I32, true));
  for (const Node* parameter : function.body().parameters)
    types.push_back(type_of(unit, parameter->type, unit.uniformity.of(parameter).is_varying()));
  types.insert(types.end(), function.body().results.size(), types[0]);
  return llvm::FunctionType::get(type_of(unit, ir::Type::I32, false), types, false);
}

void Widener::write_callee(const ir::Function& function) {
  unsigned next = common_parameters;
  for (Value*& index : index_) index = function_->getArg(next++);
  Value* mask = function_->getArg(next++);
  if (lanes_ > 1) mask_ = b_.CreateIsNeg(mask);
  for (const Node* parameter : function.body().parameters) values_[parameter] = {function_->getArg(next++)};
  write_construct(function.body());
  for (const Node* result : function.body().results) b_.CreateStore(scalar(result), function_->getArg(next++));
  b_.CreateRet(b_.getInt32(static_cast<std::uint32_t>(Status::Done)));
}

std::int64_t widen(const ir::Module& body, const ir::Module* guard, const Plan& plan, llvm::Module& target) {
  Unit unit(body, plan, target);
  llvm::Type* pointer = llvm::PointerType::getUnqual(target.getContext());
  auto* entry_type =
      llvm::FunctionType::get(llvm::Type::getInt32Ty(target.getContext()), {pointer, pointer, pointer, pointer}, false);
  unit.functions.push_back(llvm::Function::Create(entry_type, llvm::Function::ExternalLinkage, body_symbol, target));
  for (std::size_t i = 1; i < body.functions.size(); ++i) {
    unit.functions.push_back(llvm::Function::Create(Widener::callee_type(unit, body.functions[i]),
                                                    llvm::Function::InternalLinkage, "", target));
    unit.functions.back()->addFnAttr(llvm::Attribute::NoInline);  // specialise_calls has decided that.
  }
  for (std::size_t i = 0; i < body.functions.size(); ++i) {
    llvm::Function* function = unit.functions[i];
    function->setDoesNotThrow();
    for (const char* attribute : {"min-legal-vector-width", "prefer-vector-width"})
      function->addFnAttr(attribute, std::to_string(8 * plan.vector_bytes));
    Widener widener(unit, function);
    i == 0 ? widener.write_entry(guard) : widener.write_callee(body.functions[i]);
  }
  return unit.frame.size * plan.lanes;
}

}  // namespace kc::native
