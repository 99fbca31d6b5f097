#include <fmt/core.h>

#include <algorithm>

#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/stack_frame.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// An access cannot tell which object it has, so the pointer parts of all objects are the same distance apart.
struct PointerLayout {
  std::set<const Node*> objects;
  std::int64_t distance = 0;
};

void place_pointer_parts(Rewriter& r, const Node& node, const PointerLayout& layout) {
  Builder& b = r.builder();
  if (layout.objects.contains(&node)) {
    Node* size = b.add(r.mapped(node.operand(0)), b.i64((pointer_part_count - 1) * layout.distance));
    r.bind(&node, b.emit(Op::Private, Type::Ptr, {size}, node.immediate, node.name));
  } else if (node.is_load_or_store()) {
    Values operands = r.mapped(node.operands);
    operands[1] = b.add(operands[1], b.i64(static_cast<std::int64_t>(node.immediate) * layout.distance));
    r.bind(&node, b.emit(node.op, node.type, operands, 0, node.name));
  } else {
    r.copy_node(node);
  }
}

bool has_pointer_part(const Node& node) { return node.is_load_or_store() && node.immediate != 0; }

void check_sizes(const Module& module, Op op) {
  const std::int64_t limit = op == Op::Private ? max_private_bytes : max_shared_bytes;
  const char* what = op == Op::Private ? "local" : "shared";
  std::int64_t used = 0;
  walk(module, [&](const Node& node) {
    if (node.op != op) return;
    const auto refuse = [&](const std::string& why) { throw Refusal(Refusal::Cause::Limit, node.location, why); };
    if (!node.operand(0)->is_constant()) refuse(fmt::format("the size of this {} array is not a constant", what));
    const std::int64_t size = node.operand(0)->integer();
    if (size < 0) refuse(fmt::format("this {} array has a negative extent", what));
    if (size > limit - used)
      refuse(fmt::format("{} arrays need {} bytes, and the limit is {}", what,
                         static_cast<std::uint64_t>(used) + static_cast<std::uint64_t>(size), limit));
    used += aligned(size);
  });
}

}  // namespace

void lay_out_memory(Module& module) {
  check_sizes(module, Op::Shared);
  check_sizes(module, Op::Private);
  if (!contains(module, has_pointer_part)) return;
  const Provenance provenance(module, module.entry());
  PointerLayout layout;
  walk(module, [&](const Node& node) {
    if (!has_pointer_part(node)) return;
    for (const Origin& origin : provenance.origins(node.operand(0))) {
      if (origin.op != Op::Private) continue;
      layout.objects.insert(origin.node);
      layout.distance = std::max(layout.distance, aligned(origin.node->operand(0)->integer()));
    }
  });
  // The old functions must outlive the rewriting of all, since `layout` knows nodes by address.
  module = copy_of(module, [&](Rewriter& r, const Node& node) { place_pointer_parts(r, node, layout); });
  check_sizes(module, Op::Private);
}

}  // namespace kc::transforms
