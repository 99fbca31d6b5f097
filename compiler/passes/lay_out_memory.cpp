#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/rewriter.hpp"
#include "compiler/passes/frame.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/provenance.hpp"

namespace kc::passes {
namespace {

using namespace ir;

std::int64_t aligned(std::int64_t bytes) { return (bytes + max_alignment - 1) / max_alignment * max_alignment; }

/// An access cannot tell which object it has, so the planes of all objects are the same distance apart.
struct Planes {
  std::set<const Node*> objects;
  std::int64_t distance = 0;
};

class PlaneRewriter : public Rewriter {
 public:
  PlaneRewriter(const Function& source, Builder& builder, const Planes& planes)
      : Rewriter(source, builder), planes_(planes) {}

 private:
  void rewrite(const Node& node) override {
    Builder& b = builder();
    if (planes_.objects.contains(&node)) {
      Node* size = b.add(mapped(node.operand(0)), b.i64((plane_count - 1) * planes_.distance));
      bind(&node, b.emit(Op::Private, Type::Ptr, {size}, node.immediate, node.name));
    } else if (node.op == Op::Load || node.op == Op::Store) {
      Values operands = mapped(node.operands);
      operands[1] = b.add(operands[1], b.i64(static_cast<std::int64_t>(node.immediate) * planes_.distance));
      bind(&node, b.emit(node.op, node.type, operands, 0, node.name));
    } else {
      Rewriter::rewrite(node);
    }
  }

  const Planes& planes_;
};

bool has_plane(const Node& node) { return (node.op == Op::Load || node.op == Op::Store) && node.immediate != 0; }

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

Frame frame_of(const Module& module, Op op) {
  Frame frame;
  walk(module, [&](const Node& node) {
    if (node.op != op) return;
    frame.offsets[&node] = frame.size;
    frame.size += aligned(node.operand(0)->integer());
  });
  return frame;
}

void lay_out_memory(Module& module) {
  check_sizes(module, Op::Shared);
  check_sizes(module, Op::Private);
  if (std::ranges::none_of(module.functions, [](const Function& f) { return contains(f.region(), has_plane); })) return;
  const Provenance provenance(module, module.entry());
  Planes planes;
  walk(module, [&](const Node& node) {
    if (!has_plane(node)) return;
    for (const Origin& origin : provenance.origins(node.operand(0))) {
      if (origin.op != Op::Private) continue;
      planes.objects.insert(origin.node);
      planes.distance = std::max(planes.distance, aligned(origin.node->operand(0)->integer()));
    }
  });
  // The old functions must outlive the rewriting of all, since `planes` knows nodes by address.
  Module result = module.blank();
  for (const Function& function : module.functions) {
    Function& copy = result.functions.emplace_back(function.blank());
    Builder builder(copy);
    PlaneRewriter(function, builder, planes).write_function(copy.body().parameters);
  }
  module = std::move(result);
  check_sizes(module, Op::Private);
}

}  // namespace kc::passes
