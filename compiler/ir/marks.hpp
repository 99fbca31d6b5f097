// What the front end and the derivatives' transforms share.
#pragma once
#include <kernelc/detail/marker.hpp>

#include "compiler/ir/builder.hpp"

namespace kc::ir {

using detail::FloatFormat;
using detail::Marker;

inline bool is_mark(const Node& node, Marker role) {
  return node.op == Op::Mark && node.immediate == static_cast<Bits>(role);
}

inline Node* mark(Builder& b, Marker role, Node* value) {
  return b.emit(Op::Mark, value->type, {value}, static_cast<Bits>(role));
}

/// A 16-bit float is held as its bits.
constexpr Type type_of(FloatFormat format) {
  return format == FloatFormat::Double ? Type::F64 : format == FloatFormat::Single ? Type::F32 : Type::I16;
}

/// The value as an f32, if it is a 16-bit float.
inline Node* widened(Builder& b, Node* value, FloatFormat format) {
  if (format == FloatFormat::Half) return b.emit(Op::FromHalf, Type::F32, {value});
  if (format != FloatFormat::Brain) return value;
  Node* bits = b.binary(Op::Shl, b.resize(value, Type::I32, false), b.constant(Type::I32, 16));
  return b.binary(Op::Like, b.emit(Op::Bitcast, Type::F32, {bits}), value);
}

/// The inverse, which rounds to nearest even.
inline Node* narrowed(Builder& b, Node* value, FloatFormat format) {
  if (format == FloatFormat::Half) return b.emit(Op::ToHalf, Type::I16, {value});
  if (format != FloatFormat::Brain) return value;
  const auto word = [&](Bits bits) { return b.constant(Type::I32, bits); };
  Node* bits = b.emit(Op::Bitcast, Type::I32, {value});
  Node* rounded = b.add(bits, b.add(b.both(b.binary(Op::LShr, bits, word(16)), word(1)), word(0x7FFF)));
  bits = b.select(b.compare(Op::Ne, value, value), b.binary(Op::Or, bits, word(0x400000)), rounded);
  return b.binary(Op::Like, b.resize(b.binary(Op::LShr, bits, word(16)), Type::I16, false), value);
}

}  // namespace kc::ir
