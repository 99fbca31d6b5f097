#include "compiler/codegen/cuda/memory.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/codegen/cuda/expression.hpp"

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

Type Memory::element_type(const Origin& object) const {
  const auto found = element_types_.find(object);
  return found == element_types_.end() ? Type::Void : found->second;
}

Type Memory::element_type(const Node* object) const {
  if (object->kind() == Kind::Object) return element_type(Origin{object->op, 0, object});
  return object->kind() == Kind::Leaf ? element_type(Origin{object->op, object->immediate}) : Type::Void;
}

bool Memory::may_be_private(const Node& access) const {
  return std::ranges::any_of(provenance_.origins(access.operand(0)),
                             [](const Origin& origin) { return origin.op == Op::Private; });
}

}  // namespace kc::cuda
