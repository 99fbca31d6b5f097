// Making, reading, copying and destroying objects by their types.
#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

/// An array of up to about this many scalars is handled element by element, which lets it leave memory.
constexpr std::int64_t short_array = 64;

/// The part of a bit-field that lies in one byte, and in one word of its value. Whole bytes are the only unit that
/// neighbours never disagree on.
struct BitSpan {
  std::int64_t byte;
  unsigned shift, width, done;
};

std::vector<BitSpan> spans_of(const FieldDecl* field, unsigned value_width) {
  const ASTContext& context = field->getASTContext();
  const unsigned width = std::min(versions::bit_width_of(field), value_width);
  std::vector<BitSpan> spans;
  for (unsigned done = 0; done < width; done += spans.back().width) {
    const std::uint64_t bit = context.getFieldOffset(field) + done;
    const auto shift = static_cast<unsigned>(bit % 8);
    spans.push_back(
        {static_cast<std::int64_t>(bit / 8), shift, std::min({8 - shift, width - done, 64 - done % 64}), done});
  }
  return spans;
}

/// What stands for a union with several members: an array of the widest integers that its alignment allows.
QualType as_words(ASTContext& context, const TypeModel& types, QualType type) {
  const std::int64_t word = std::min<std::int64_t>(types.alignment(type), 8);
  return context.getConstantArrayType(context.getIntTypeForBitwidth(8 * word, 0),
                                      llvm::APInt(64, types.size(type) / word), nullptr, ArraySizeModifier::Normal, 0);
}

}  // namespace

Address FunctionLowering::allocate(QualType type, const std::string& name) {
  Node* size = b_.i64(types_.size(type));
  const auto alignment = std::min(types_.alignment(type), ir::max_alignment);
  Node* object = b_.emit_outside(storage_depth_, Op::Private, ir::Type::Ptr, {size}, alignment);
  object->name = name;
  return {object, b_.i64(0), b_.i64(0), size};
}

Address FunctionLowering::temporary(const Expr* prvalue, bool outlives_expression) {
  const QualType type = prvalue->getType();
  const Address at = allocate(type);
  initialise(at, type, prvalue);
  if (!types_.needs_destructor(type)) return at;
  Node* flag = nullptr;
  if (condition_depth_ > 0) {
    flag = allocate(context_.BoolTy).object;
    b_.emit_outside(storage_depth_, Op::Store, ir::Type::Void, {flag, b_.i64(0), b_.boolean(false)});
    b_.store(flag, b_.i64(0), b_.boolean(true));
  }
  cleanups_.push_back({at, type, flag, outlives_expression});
  return at;
}

Address FunctionLowering::moved(const Address& a, Node* bytes) {
  return {a.object, b_.add(a.offset, bytes), a.low, a.high};
}

// The operands of a pointer's check.
Values FunctionLowering::position_and_limit(const Address& pointer, QualType type) {
  Node* room = b_.add(b_.sub(pointer.high, pointer.low), b_.sub(b_.i64(1), size_in_bytes(type)));
  return {b_.sub(pointer.offset, pointer.low), b_.binary(Op::SMax, room, b_.i64(0))};
}

Address FunctionLowering::checked(const Address& pointer, QualType type) {
  // A fault counts in these units.
  const std::int64_t size = types_.size(type->isVariableArrayType() ? context_.getBaseElementType(type) : type);
  Node* position =
      b_.emit(Op::CheckPointer, ir::Type::I64, position_and_limit(pointer, type), std::max<std::int64_t>(size, 1));
  return {pointer.object, b_.add(pointer.low, position), pointer.low, pointer.high};
}

Address FunctionLowering::field_address(const Address& object, const FieldDecl* field) {
  if (const std::optional<Address> end = vector_end(object, field)) return *end;
  // A class that was first only declared may be incomplete in the file of a kernel that links this code.
  if (const RecordDecl* record = field->getParent();
      kernel_.file.links_files && record->getPreviousDecl() && is_users(record))
    kernel_.layout_of(versions::type_of(record));
  const Address at = moved(object, types_.offset(field));
  return field->getType()->isReferenceType() ? Address::from(load(at, field->getType())) : at;
}

Values FunctionLowering::load(const Address& at, QualType type, const FieldDecl* field) {
  if (!types_.is_supported(type)) return refuse_type(type);
  const ir::Types parts = types_.parts(type);
  if (field && field->isBitField()) {
    Values words(parts.size(), b_.i64(0));
    unsigned width = 0;
    for (const BitSpan& span : spans_of(field, parts.size() * width_of(parts[0]))) {
      Node* byte = b_.resize(b_.load(ir::Type::I8, at.object, moved(at, span.byte).offset), ir::Type::I64, false);
      byte = b_.binary(Op::And, b_.binary(Op::LShr, byte, b_.i64(span.shift)), b_.i64((1 << span.width) - 1));
      Node*& word = words[span.done / 64];
      word = b_.binary(Op::Or, word, b_.binary(Op::Shl, byte, b_.i64(span.done % 64)));
      width += span.width;
    }
    const QualType whole = types_.is_wide(type) ? type : context_.LongTy;
    const Values unused{b_.i64(64 * std::ssize(words) - width)};
    if (types_.is_signed(type))
      words = operate(BO_Shr, operate(BO_Shl, words, whole, unused, context_.LongTy), whole, unused, context_.LongTy);
    return types_.is_wide(type) ? words : Values{b_.resize(words[0], parts[0], false)};
  }
  Values value;
  for (int i = 0; i < std::ssize(parts); ++i)
    value.push_back(types_.is_pointer(type) ? b_.load(parts[i], at.object, at.offset, i) : load_part(at, type, i));
  return value;
}

void FunctionLowering::store(const Address& at, QualType type, const Values& value, const FieldDecl* field) {
  if (field && field->isBitField()) {
    for (const BitSpan& span : spans_of(field, 64 * value.size())) {
      Node* bits = b_.resize(value[span.done / 64], ir::Type::I64, false);
      const ir::Bits mask = ((1U << span.width) - 1) << span.shift;
      Node* offset = moved(at, span.byte).offset;
      Node* fresh = b_.binary(Op::Shl, b_.binary(Op::LShr, bits, b_.i64(span.done % 64)), b_.i64(span.shift));
      fresh = b_.binary(Op::And, b_.resize(fresh, ir::Type::I8, false), b_.constant(ir::Type::I8, mask));
      Node* kept = b_.binary(Op::And, b_.load(ir::Type::I8, at.object, offset), b_.constant(ir::Type::I8, ~mask));
      b_.store(at.object, offset, b_.binary(Op::Or, kept, fresh));
    }
    return;
  }
  const Values stored = as_stored(value, type);
  for (int i = 0; i < std::ssize(value); ++i) {
    if (types_.is_pointer(type)) {
      b_.store(at.object, at.offset, value[i], i);
    } else {
      b_.store(at.object, moved(at, std::int64_t{i} * size_of(value[i]->type)).offset, stored[i]);
    }
  }
}

void FunctionLowering::for_each_element(QualType array, llvm::function_ref<void(Node*, Node*)> visit,
                                        std::int64_t first) {
  const ConstantArrayType* type = context_.getAsConstantArrayType(array);
  if (!type) return;
  Node *count = b_.i64(type->getSExtSize()), *size = b_.i64(types_.size(type->getElementType()));
  const auto at = [&](Node* index) {
    visit(index, b_.mul(b_.emit(Op::AssumeIndex, ir::Type::I64, {index, count}), size));
  };
  if ((count->integer() - first) * size->integer() > short_array * std::min<std::int64_t>(types_.alignment(array), 8))
    return b_.repeat(b_.sub(count, b_.i64(first)), [&](Node* i) { at(b_.add(i, b_.i64(first))); });
  for (std::int64_t i = first; i < count->integer(); ++i) at(b_.i64(i));
}

void FunctionLowering::copy(const Address& to, const Address& from, QualType type, const FieldDecl* field) {
  type = types_.as_lanes(type);
  if (const clang::ArrayType* array = context_.getAsArrayType(type))
    return for_each_element(type,
                            [&](Node*, Node* at) { copy(moved(to, at), moved(from, at), array->getElementType()); });
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (!record && (!types_.is_supported(type) || types_.soft(type) == Soft::Half))
    return copy(to, from, as_words(context_, types_, type));
  if (!record) return store(to, type, load(from, type, field), field);
  if (builtin_name(record) == "handle") {
    const Address held = handle_address(from);
    b_.store(to.object, to.offset, held.object);
    return b_.store(to.object, moved(to, ir::view_offset_offset).offset, held.offset);
  }
  const std::vector<Member> members = types_.members(record);
  if (record->isUnion() && members.empty() && !record->isEmpty()) {
    if (types_.holds_pointers(type)) refuse("a kernel cannot copy a union that may hold a pointer or a view");
    return copy(to, from, as_words(context_, types_, type));
  }
  for (const Member& member : members)
    copy(moved(to, member.offset), moved(from, member.offset), member.type, member.field);
}

Values FunctionLowering::zero_parts(QualType type) {
  Values value;
  for (const ir::Type part : types_.parts(type))
    value.push_back(b_.constant(part, type->isMemberDataPointerType() ? -1 : 0));
  return value;
}

void FunctionLowering::zero(const Address& at, QualType type, const FieldDecl* field) {
  type = types_.as_lanes(type);
  if (const clang::ArrayType* array = context_.getAsArrayType(type))
    return for_each_element(type, [&](Node*, Node* offset) { zero(moved(at, offset), array->getElementType()); });
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (!record && !types_.is_supported(type) && !(field && field->isBitField()))
    return zero(at, as_words(context_, types_, type));
  if (!record) return store(at, type, zero_parts(type), field);
  const std::vector<Member> members = types_.members(record);
  if (record->isUnion() && members.empty() && !record->isEmpty()) {
    zero(at, as_words(context_, types_, type));
    // A null pointer is more than zero bytes, and a null pointer to a member is -1.
    const QualType first = record->field_begin()->getType();
    if (types_.has_part(first,
                        [](QualType part) { return part->isMemberPointerType() || TypeModel::is_pointer(part); }))
      zero(at, first);
    return;
  }
  for (const Member& member : members) zero(moved(at, member.offset), member.type, member.field);
}

void FunctionLowering::destroy(const Address& at, QualType type) {
  if (!types_.needs_destructor(type)) return;
  if (const ConstantArrayType* array = context_.getAsConstantArrayType(type)) {
    const QualType element = array->getElementType();
    const Address last = moved(at, types_.size(type) - types_.size(element));
    return for_each_element(type,
                            [&](Node*, Node* offset) { destroy(moved(last, b_.sub(b_.i64(0), offset)), element); });
  }
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (is_heap_container(record)) return;  // Making it was the mistake.
  if (!record->getDestructor()->isUserProvided()) return destroy_members(at, record);
  if (!refuse_callee(record->getDestructor(), nullptr)) invoke(record->getDestructor(), at.parts());
}

void FunctionLowering::destroy_members(const Address& at, const CXXRecordDecl* record) {
  if (record->isUnion()) return;
  const std::vector<Member> members = types_.members(record);
  for (const Member& member : llvm::reverse(members)) destroy(moved(at, member.offset), member.type);
}

}  // namespace kc::frontend
