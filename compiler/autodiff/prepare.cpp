#include "compiler/autodiff/prepare.hpp"

#include <fmt/core.h>

#include "compiler/analysis/provenance.hpp"
#include "compiler/autodiff/slice.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::autodiff {
namespace {

using namespace ir;
using enum Op;

constexpr std::size_t most_operations = 200'000;

Values access_one_of(Rewriter& r, const Node& access, std::span<Node* const> objects) {
  Builder& b = r.builder();
  const Types types = access.type == Type::Void ? Types{} : Types{access.type};
  Values operands = r.mapped(access.operands);
  return b.choose(objects.size() > 1 ? b.compare(Eq, operands[0], objects[0]) : b.boolean(true), types,
                  [&](bool is_first) {
                    if (!is_first) return access_one_of(r, access, objects.subspan(1));
                    operands[0] = objects[0];
                    Node* result = b.emit(access.op, access.type, operands, access.immediate);
                    return result ? Values{result} : Values{};
                  });
}

/// Turns an access that may be to any of several objects into a branch with an access to each.
void resolve_objects(Module& module) {
  const analysis::Provenance provenance(module, module.entry());
  std::vector<const Node*> visible;
  rewrite_with(module.entry(), [&](Rewriter& r, const Node& node) {
    if (node.kind() == Kind::Object) visible.push_back(&node);
    if (!node.accesses_memory() || node.operand(0)->kind() == Kind::Object || node.operand(0)->kind() == Kind::Leaf) {
      const std::size_t outer = visible.size();
      r.copy_node(node);
      visible.resize(outer);
      return;
    }
    Values objects;
    for (const analysis::Origin& origin : provenance.origins(node.operand(0)))
      if (!origin.node) objects.push_back(r.builder().function().leaf(origin.op, Type::Ptr, origin.number));
    for (const Node* object : visible)
      if (provenance.origins(node.operand(0)).contains({object->op, 0, object})) objects.push_back(r.mapped(object));
    if (objects.empty()) objects.push_back(r.builder().undefined(Type::Ptr));
    const Values results = access_one_of(r, node, objects);
    if (node.type != Type::Void) r.bind(&node, results[0]);
  });
}

/// SIMD code negates a float, or takes its absolute value, with a mask of its sign bit.
void note_sign_mask(Rewriter& r, const Node& node) {
  r.copy_node(node);
  if ((!node.has_constant(Xor) && !node.has_constant(And)) || size_of(node.type) < 4) return;
  const Bits rest = mask_of(node.type) >> 1;
  if (node.operand(1)->immediate != (node.op == And ? rest : rest + 1)) return;
  Builder& b = r.builder();
  const Type real = node.type == Type::I32 ? Type::F32 : Type::F64;
  Node* model = b.emit(node.op == And ? Abs : Neg, real, {b.emit(Bitcast, real, {r.mapped(node.operand(0))})});
  r.bind(&node, b.emit(Like, node.type, {r.mapped(&node), model}));
}

/// Drops placeholders, stores that nothing loads, and loops that do nothing. All of those have run once, and so do end.
void drop_idle_code(Function& function) {
  NodeMap<bool> is_read(function);
  walk(function.region(), [&](const Node& node) {
    for (std::size_t i = node.op == Store; i < node.operands.size(); ++i) is_read[node.operand(i)] = true;
  });
  const auto has_effect = [](const Node& inner) {
    return inner.kind() == Kind::Write || inner.kind() == Kind::Effect || can_fault(inner.op);
  };
  rewrite_with(function, [&](Rewriter& r, const Node& node) {
    if (is_mark(node, Marker::Placeholder)) return r.bind(&node, r.mapped(node.operand(0)));
    if (node.op == Store && node.operand(0)->op == Private && !is_read[node.operand(0)]) return;
    if (node.op == Loop && node.results.empty() && exits_to(node.regions[0], node) && !escapes(node) &&
        !is_or_contains(node, has_effect))
      return;
    r.copy_node(node);
  });
}

/// Code that no user wrote reports its mistakes at the line before it, or else at the launch.
void give_places(Module& module) {
  Location last = module.location;
  walk(module, [&](Node& node) { last = node.location = node.location ? node.location : last; });
}

}  // namespace

void prepare(Module& module) {
  if (!transforms::flatten(module, most_operations))
    throw transforms::Refusal(transforms::Refusal::Cause::Limit, module.location,
                              fmt::format("with its calls inlined, this kernel has more than {} operations, which is "
                                          "too many to differentiate: split it into launches",
                                          most_operations));
  transforms::hoist_shared(module.entry());
  transforms::lay_out_memory(module);
  resolve_objects(module);
  rewrite_with(module.entry(), note_sign_mask);
  module.entry() = copy_of(module.entry());
  give_places(module);
}

void tidy(Function& function) {
  for (std::size_t before = SIZE_MAX; count_nodes(function.region()) != before;) {
    before = count_nodes(function.region());
    drop_idle_code(function);
    transforms::simplify(function);
    function = copy_of(function);
  }
}

}  // namespace kc::autodiff
