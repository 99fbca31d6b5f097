// The functions that kernelc's headers mark with KC_BUILTIN.
#include "compiler/frontend/lower/lowering.hpp"
#include "compiler/ir/marks.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

std::uint64_t axis_of(const FunctionDecl* builtin) {
  return builtin->getTemplateSpecializationArgs()->get(0).getAsIntegral().getZExtValue();
}

struct Part {
  ir::Type type;
  ir::FloatFormat format = ir::FloatFormat::None;
};

/// The numbers that an object is made of, by their offsets. Padding is left out.
using Parts = std::map<std::int64_t, Part>;

ir::FloatFormat format_of(const TypeModel& types, QualType type) {
  using enum ir::FloatFormat;
  if (const auto* record = dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
      builtin_name(record) == "float16")
    return record->getTemplateArgs()[0].getAsType()->getAsCXXRecordDecl()->getName() == "Binary16" ? Half : Brain;
  if (!element_of(type)->isRealFloatingType() || !types.is_supported(type) || types.is_wide(element_of(type)))
    return None;
  return static_cast<ir::FloatFormat>(types.size(element_of(type)));
}

void list_parts(const ASTContext& context, const TypeModel& types, QualType type, std::int64_t offset, Parts& parts) {
  const auto add_all = [&](ir::Type part, std::int64_t first, std::int64_t end) {
    for (std::int64_t at = first; at < end; at += size_of(part)) parts[offset + at] = {part};
  };
  type = types.as_lanes(type);
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (const ir::FloatFormat format = format_of(types, type); format != ir::FloatFormat::None) {
    for (std::int64_t at = 0; at < types.size(type); at += size_of(ir::type_of(format)))
      parts[offset + at] = {ir::type_of(format), format};
  } else if (const ConstantArrayType* array = context.getAsConstantArrayType(type)) {
    for (std::int64_t at = 0; at < types.size(type); at += types.size(array->getElementType()))
      list_parts(context, types, array->getElementType(), offset + at, parts);
  } else if (record && (!record->isUnion() || !types.members(record).empty())) {
    for (const Member& member : types.members(record)) {
      if (!member.field || !member.field->isBitField()) {
        list_parts(context, types, member.type, offset + member.offset, parts);
        continue;
      }
      const auto first = static_cast<std::int64_t>(context.getFieldOffset(member.field));
      add_all(ir::Type::I8, first / 8, (first + versions::bit_width_of(member.field) + 7) / 8);
    }
  } else if (types.soft(type) == Soft::Extended) {
    parts[offset] = {ir::Type::I64};
    parts[offset + 8] = {ir::Type::I16};
  } else {
    const bool is_number = !record && !TypeModel::is_pointer(type) && types.is_supported(type) &&
                           std::ssize(types.parts(type)) * size_of(types.scalar(type)) == types.size(type);
    add_all(is_number ? types.scalar(type) : ir::integer_of_size(std::min<std::int64_t>(types.alignment(type), 8)), 0,
            types.size(type));
  }
}

}  // namespace

Address FunctionLowering::handle_address(const Address& handle) {
  Node* object = b_.load(ir::Type::Ptr, handle.object, handle.offset);
  Node* offset = b_.load(ir::Type::I64, handle.object, moved(handle, ir::view_offset_offset).offset);
  return {object, offset, offset, offset};
}

Values FunctionLowering::lower_atomic(BuiltinCall& call, llvm::StringRef name) {
  const CallExpr* e = call.e;
  const Op op = name == "atomic_exchange" ? Op::AtomicSwap : ir::find_op(name).value_or(Op::AtomicCas);
  Values operands = all_operands(call);
  operands.erase(operands.begin() + 2, operands.begin() + 4);  // The reference's bounds.
  if (op == Op::AtomicLoad) operands.push_back(b_.constant(types_.scalar(e->getType()), 0));
  const bool is_unsigned = (op == Op::AtomicMin || op == Op::AtomicMax) && e->getType()->isUnsignedIntegerType();
  return {b_.emit(op, types_.scalar(e->getType()), operands, is_unsigned)};
}

// An index on its way into the lambda's parameter, whose type limits the shape.
std::optional<Values> FunctionLowering::narrow_index(const Expr* e, QualType to) {
  const auto* call = dyn_cast<CallExpr>(e);
  if (!call || builtin_name(call->getDirectCallee()) != "launch_index") return std::nullopt;
  if (to->isFloatingType())
    kernel_.warnings.emplace_back(
        nullptr, Mistake{Diagnostic::IndexType,
                         fmt::format("the lambda takes its index as a '{}', which may round it: take an integer",
                                     types_.name(to))});
  if (!to->isIntegerType() || types_.size(to) >= 8) return std::nullopt;
  const ir::Type narrow = types_.scalar(to);
  const bool is_signed = types_.is_signed(to);
  kernel_.module.index_limits[axis_of(call->getDirectCallee())] =
      is_signed ? signed_max(narrow) : static_cast<std::int64_t>(mask_of(narrow));
  Node* index = scalar(e);
  return Values{b_.emit(Op::Trunc, narrow, {index}, is_signed && index->op == Op::LaunchIndex)};
}

// A detail::Parcel goes between threads, or between the phases of a reduction, number by number.
Values FunctionLowering::lower_exchange(BuiltinCall& call, llvm::StringRef name, Destination target) {
  const CallExpr* e = call.e;
  const QualType type = name == "yield" ? e->getArg(0)->getType() : e->getType();
  if (types_.holds_pointers(type))
    return refuse(e, "a pointer or a view cannot pass between threads: pass an index", Diagnostic::ViewEscape);
  if (!copies_as_bytes(kernel_.file, type))
    return refuse(e, "a value can pass between threads only if its copy constructor does nothing but copy its bytes");
  Parts parts;
  list_parts(context_, types_, type, 0, parts);
  if (parts.empty()) parts[0] = {ir::Type::I8};
  const Values v = all_operands(call);
  const bool is_shuffle = name.ends_with("shuffle");
  Values values;
  for (const auto& [offset, number] : parts) {
    const ir::Type part = number.type;
    Node* value = name == "partial"
                      ? b_.function().leaf(Op::Partial, part, v[0]->immediate * parts.size() + values.size())
                      : b_.load(part, v[0], moved(Address::from(v), offset).offset);
    values.push_back(is_shuffle ? b_.emit(name == "shuffle" ? Op::Shuffle : Op::WarpShuffle, part, {value, v.back()})
                                : value);
    if (target) b_.store(target->object, moved(*target, offset).offset, values.back());
  }
  if (!is_shuffle) kernel_.module.accumulator = ir::types_of(values);
  if (name == "yield") b_.emit(Op::Yield, ir::Type::Void, values);
  return {};
}

// `mark` gives a role to each float of an object, and `float_formats` writes the format of each at its offset.
Values FunctionLowering::lower_mark(BuiltinCall& call, const FunctionDecl* callee) {
  using ir::Marker;
  const bool is_mark = builtin_name(callee) == "mark";
  const auto role = is_mark ? static_cast<Marker>(axis_of(callee)) : Marker::Variable;
  const QualType type = callee->getTemplateSpecializationArgs()->get(is_mark).getAsType();
  const auto hides_floats = [&](QualType part) {
    const CXXRecordDecl* record = part->getAsCXXRecordDecl();
    return types_.soft(element_of(part)) == Soft::Extended ||
           (record && record->isUnion() && types_.members(record).empty() &&
            types_.has_part(part, [](QualType inner) { return inner->isFloatingType(); }));
  };
  if (types_.has_part(type, hides_floats) || (role == Marker::Variable && types_.holds_pointers(type)))
    return refuse(
        call.e,
        fmt::format("'{}' cannot hold a derivative: use floats and doubles, with no views, pointers or unions",
                    types_.name(type)),
        Diagnostic::Derivative);
  const Address at = Address::from(all_operands(call));
  Parts parts;
  list_parts(context_, types_, type, 0, parts);
  for (const auto& [offset, part] : parts) {
    Node* place = moved(at, offset).offset;
    if (!is_mark) {
      b_.store(at.object, place, b_.constant(ir::Type::I8, static_cast<ir::Bits>(part.format)));
    } else if (part.format != ir::FloatFormat::None) {
      const bool is_filled_in = role == Marker::Derivative || role == Marker::Seed;
      Node* value = is_filled_in ? b_.constant(part.type, 0) : b_.load(part.type, at.object, place);
      b_.store(at.object, place, narrowed(b_, mark(b_, role, widened(b_, value, part.format)), part.format));
    } else if (role == Marker::Derivative || (role == Marker::Seed && !types_.holds_pointers(type))) {
      b_.store(at.object, place, b_.constant(part.type, 0));
    }
  }
  return {};
}

std::optional<Values> FunctionLowering::lower_kc_builtin(BuiltinCall& call, const FunctionDecl* callee,
                                                         Destination target) {
  const llvm::StringRef name = builtin_name(callee);
  if (name.empty()) return std::nullopt;
  const auto all = [&] { return all_operands(call); };
  const auto self = [&] {
    const Expr* object = cast<CXXMemberCallExpr>(call.e)->getImplicitObjectArgument();
    return handle_address(Address::from(evaluate(object)));
  };
  if (name.starts_with("atomic_")) return lower_atomic(call, name);
  if (name == "print") return lower_print(call);
  if (name == "in_kernel") return Values{b_.boolean(true)};
  if (name == "false_in_module") return Values{b_.boolean(false)};
  if (name == "host_check") return Values{};
  if (name == "mark" || name == "float_formats") return lower_mark(call, callee);
  if (name == "mark_place") return Values{mark(b_, static_cast<ir::Marker>(axis_of(callee)), b_.boolean(false))};
  if (name == "like" && types_.is_wide(call.e->getType())) return operands(call)[0];  // It has no derivative.
  if (name == "like") return Values{b_.emit(Op::Like, types_.scalar(call.e->getType()), all())};
  if (name == "from_half") return Values{b_.emit(Op::FromHalf, ir::Type::F32, all())};
  if (name == "to_half") return Values{b_.emit(Op::ToHalf, ir::Type::I16, all())};
  if (name == "launch_index") return Values{b_.add(b_.on_axis(Op::LaunchIndex, axis_of(callee)), all()[0])};
  if (name == "thread_index") return Values{b_.on_axis(Op::ThreadIndex, axis_of(callee))};
  if (name == "warp_size") return Values{b_.function().leaf(Op::WarpSize, ir::Type::I32)};
  if (name == "phase") return Values{b_.function().leaf(Op::Phase, ir::Type::I32)};
  for (const Op effect : {Op::Barrier, Op::WarpBarrier, Op::Fence, Op::GroupShape}) {
    if (name.str() != info(effect).text) continue;
    b_.emit(effect, ir::Type::Void, all());
    return Values{};
  }
  if (name == "ballot") return Values{b_.emit(Op::Ballot, ir::Type::I32, all())};
  if (name.ends_with("shuffle") || name == "partial" || name == "yield") return lower_exchange(call, name, target);
  if (name == "check_index") {
    const Values v = all();
    return Values{b_.emit(Op::CheckIndex, ir::Type::I64, {v[0], v[1]}, v[2]->immediate)};
  }
  if (name == "is_in_bounds")
    return Values{b_.emit(Op::ULt, ir::Type::I1, position_and_limit(Address::from(all()), context_.CharTy), 1)};
  if (name == "require") {
    Values v = all();
    const std::uint64_t fault = v[1]->immediate;
    v.erase(v.begin() + 1);
    b_.emit(Op::Require, ir::Type::Void, v, fault);
    return Values{};
  }
  if (name == "handle_element") {
    const Address origin = self();
    const Values v = all();
    return Values{origin.object, b_.add(origin.offset, v[0]), b_.add(origin.offset, v[1]), b_.add(origin.offset, v[2])};
  }
  if (name == "handle_may_overlap") {
    Node* first = self().object;
    return Values{b_.compare(Op::MayOverlap, first, handle_address(Address::from(all())).object)};
  }
  if (name == "handle_distance") {
    const Address first = self();
    return Values{distance(first, handle_address(Address::from(all())))};
  }
  if (name == "private" || name == "shared") {
    const Values v = all();
    Node* bytes = b_.binary(Op::MulSat, v[0], v[1]);
    const auto alignment = std::min(v[2]->integer(), ir::max_alignment);
    b_.store(target->object, target->offset,
             name == "shared" ? b_.emit(Op::Shared, ir::Type::Ptr, {bytes}, alignment, "shared")
                              : b_.emit(Op::Private, ir::Type::Ptr, {bytes}, alignment, std::string(local_array_name)));
    b_.store(target->object, moved(*target, ir::view_offset_offset).offset, b_.i64(0));
    return Values{};
  }
  return std::nullopt;
}

}  // namespace kc::frontend
