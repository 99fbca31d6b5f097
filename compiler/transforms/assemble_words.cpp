#include <set>

#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

/// The private objects of at most a word that are only loaded and stored at constant offsets, both by bytes and not.
std::set<const Node*> find_words(const Function& function) {
  std::set<const Node*> by_bytes, by_more, excluded;
  walk(function.region(), [&](const Node& node) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node* object = node.operand(i);
      if (object->op != Op::Private) continue;
      const bool is_plain = i == 0 && node.is_load_or_store() && node.immediate == 0 &&
                            node.operand(1)->is_constant() && node.accessed_type() != Type::Ptr &&
                            node.accessed_type() != Type::I1 && object->operand(0)->is_constant() &&
                            object->operand(0)->immediate <= sizeof(Bits);
      (!is_plain ? excluded : node.accessed_type() == Type::I8 ? by_bytes : by_more).insert(object);
    }
  });
  std::erase_if(by_bytes, [&](const Node* object) { return !by_more.contains(object) || excluded.contains(object); });
  return by_bytes;
}

void access_bytes(Rewriter& r, const Node& access) {
  Builder& b = r.builder();
  const Type type = access.accessed_type(), word = type == Type::F32 ? Type::I32 : type == Type::F64 ? Type::I64 : type;
  const auto as = [&](Node* value, Type other) { return word == type ? value : b.emit(Op::Bitcast, other, {value}); };
  Node *object = r.mapped(access.operand(0)),
       *bits = access.op == Op::Load ? b.constant(word, 0) : as(r.mapped(access.operand(2)), word);
  for (int byte = 0; byte < size_of(type); ++byte) {
    Node *offset = b.i64(access.operand(1)->integer() + byte), *shift = b.constant(word, Bits{8} * byte);
    if (access.op == Op::Store) {
      b.store(object, offset, b.resize(b.binary(Op::LShr, bits, shift), Type::I8, false));
    } else {
      bits = b.binary(Op::Or, bits, b.binary(Op::Shl, b.resize(b.load(Type::I8, object, offset), word, false), shift));
    }
  }
  if (access.op == Op::Load) r.bind(&access, as(bits, type));
}

}  // namespace

void assemble_words(Function& function) {
  const std::set<const Node*> words = find_words(function);
  if (words.empty()) return;
  function = copy_of(function, [&](Rewriter& r, const Node& node) {
    const bool is_wide = node.is_load_or_store() && words.contains(node.operand(0)) && node.accessed_type() != Type::I8;
    is_wide ? access_bytes(r, node) : r.copy_node(node);
  });
  simplify(function);
}

}  // namespace kc::transforms
