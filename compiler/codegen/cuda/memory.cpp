#include "compiler/codegen/cuda/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace kc::cuda {
namespace {

using namespace ir;
using analysis::Origin;

bool has_literals(const Global& global, Type type) {
  const auto size = static_cast<std::size_t>(size_of(type));
  if (type == Type::I1 || type == Type::Ptr || global.bytes.size() % size != 0) return false;
  for (std::size_t at = 0; is_float(type) && at < global.bytes.size(); at += size) {
    Bits bits = 0;
    std::memcpy(&bits, &global.bytes[at], size);
    if (!real_literal(type, bits)) return false;
  }
  return true;
}

/// CUDA's own function for an atomic, if it has one that means the same.
std::optional<std::string_view> native_atomic(const Node& node) {
  if (width_of(node.type) < 32) return std::nullopt;
  if (node.op == Op::AtomicAdd) return "atomicAdd";
  if (node.op == Op::AtomicSwap && node.type != Type::F64) return "atomicExch";
  if (is_float(node.type)) return std::nullopt;
  switch (node.op) {
    case Op::AtomicMin: return "atomicMin";
    case Op::AtomicMax: return "atomicMax";
    case Op::AtomicAnd: return "atomicAnd";
    case Op::AtomicOr: return "atomicOr";
    case Op::AtomicXor: return "atomicXor";
    default: return "atomicCAS";
  }
}

bool compares_signed(const Node& node) {
  return (node.op == Op::AtomicMin || node.op == Op::AtomicMax) && is_integer(node.type) && !node.immediate;
}

/// What an atomic stores, in terms of `old`, `value` and `expected`.
Expression stored_value(const Node& node, Prelude& prelude) {
  Expression old{"old"}, value{"value"};
  const auto less = [&](const Expression& a, const Expression& b) {
    if (!compares_signed(node)) return infix(a, "<", Binding::Comparison, b);
    return infix(as_signed(node.type, a), "<", Binding::Comparison, as_signed(node.type, b));
  };
  const auto bits = [&](const Expression& of) {
    if (is_integer(node.type)) return of;
    return call(fmt::format("{}<u{}>", prelude.use("kc_bits"), width_of(node.type)), {of});
  };
  switch (node.op) {
    case Op::AtomicAdd: return infix(old, "+", Binding::Sum, value);
    case Op::AtomicMin: return choice(less(value, old), value, old);
    case Op::AtomicMax: return choice(less(old, value), value, old);
    case Op::AtomicCas: return choice(infix(bits(old), "==", Binding::Comparison, bits({"expected"})), value, old);
    case Op::AtomicAnd: return {"old & value"};
    case Op::AtomicOr: return {"old | value"};
    case Op::AtomicXor: return {"old ^ value"};
    default: return value;
  }
}

Expression atomic(const Node& node, const Expression& address, std::vector<Expression> values, const Memory& memory,
                  Prelude& prelude) {
  if (node.op == Op::AtomicLoad)
    return prefix("*", cast(fmt::format("const volatile {}*", type_text(node.type)), address));
  // The hardware has no atomics on private memory.
  if (const auto native = native_atomic(node); native && !memory.may_be_private(node)) {
    if (compares_signed(node)) {
      const Expression pointer = cast(fmt::format("{}*", signed_type_text(node.type)), address);
      return cast(type_text(node.type), call(*native, {pointer, as_signed(node.type, values[0])}));
    }
    values.insert(values.begin(), address);
    return call(*native, values);
  }
  const std::string expected = node.op == Op::AtomicCas ? fmt::format("expected = {}, ", values[0].text) : "";
  const std::string change = fmt::format("[{}value = {}]({} old) {{ return {}; }}", expected, values.back().text,
                                         type_text(node.type), stored_value(node, prelude).text);
  const char* word = width_of(node.type) == 64 ? "u64" : "u32";
  return call(fmt::format("{}<{}>", prelude.use("kc_update"), word), {address, {change}});
}

}  // namespace

Memory::Memory(const Module& module) : provenance_(module, module.entry()), alignment_(module) {
  walk(module, [&](const Node& node) {
    if (!node.accesses_memory() && !is_vector_access(node.op)) return;
    for (const Origin& origin : provenance_.origins(node.operand(0))) {
      Type& type = element_types_.emplace(origin, node.accessed_type()).first->second;
      if (type != node.accessed_type()) type = Type::Void;
    }
  });
  for (auto& [origin, type] : element_types_)
    if (origin.op == Op::Global && type != Type::Void && !has_literals(module.globals[origin.number], type))
      type = Type::Void;
}

Type Memory::element_type(const Node* object) const {
  if (object->kind() == Kind::Object) return element_type(Origin{object->op, 0, object});
  return object->kind() == Kind::Leaf ? element_type(Origin{object->op, object->immediate}) : Type::Void;
}

bool Memory::may_be_private(const Node& access) const {
  return std::ranges::any_of(provenance_.origins(access.operand(0)),
                             [](const Origin& origin) { return origin.op == Op::Private; });
}

Expression access(const Node& node, const std::vector<Expression>& operands, bool indexed, const Memory& memory,
                  Prelude& prelude) {
  KC_ASSERT(node.immediate == 0 || info(node.op).immediate != Immediate::PointerPart);
  const Expression &object = operands[0], &offset = operands[1];
  Expression place = indexed                 ? Expression{fmt::format("{}[{}]", object.text, offset.assigned())}
                     : offset.constant == 0U ? object
                                             : infix(object, "+", Binding::Sum, offset);
  const std::string_view type = type_text(node.accessed_type());
  if (!node.is_load_or_store()) {
    const Expression address = indexed ? prefix("&", place) : cast(fmt::format("{}*", type), place);
    return atomic(node, address, {operands.begin() + 2, operands.end()}, memory, prelude);
  }
  // The helpers below are for an object that holds several types, or is misaligned. NVRTC takes much longer over them.
  const int alignment = memory.alignment(node);
  const bool is_plain =
      memory.element_type(node.operand(0)) == node.accessed_type() && alignment >= size_of(node.accessed_type());
  if (!indexed && is_plain) place = prefix("*", cast(fmt::format("{}*", type), place));
  if (indexed || is_plain)
    return node.op == Op::Load
               ? place
               : Expression{fmt::format("{} = {}", place.text, operands[2].assigned()), Binding::Choice};

  const std::string helper =
      fmt::format("{}<{}{}>", prelude.use(node.op == Op::Load ? "kc_load" : "kc_store"), type,
                  alignment == size_of(node.accessed_type()) ? "" : fmt::format(", {}", alignment));
  return node.op == Op::Load ? call(helper, {place}) : call(helper, {place, operands[2]});
}

}  // namespace kc::cuda
