#include "compiler/ir/rewriter.hpp"

namespace kc::ir {
namespace {

/// Whether `value` can only be the loop's parameter `i`, or what that starts as. The bounds of `p` in
/// `if (*q < *p) p = q` are such a choice.
bool is_unchanged(const Node* value, const Node& loop, std::size_t i, int depth = 4) {
  return value == loop.parameters[i] || value == loop.operand(i) ||
         (value->op == Op::Select && depth > 0 && is_unchanged(value->operand(1), loop, i, depth - 1) &&
          is_unchanged(value->operand(2), loop, i, depth - 1));
}

}  // namespace

void Rewriter::write_function(const Values& arguments) {
  bind(source_.body().parameters, arguments);
  copy_of(source_.body(), 0)(&builder_.function().body());
  builder_.finish();
}

Values Rewriter::write_inline(const Values& arguments) {
  call_site_ = builder_.location;
  bind(source_.body().parameters, arguments);
  return builder_.block(types_of(source_.body().results), copy_of(source_.body(), 0));
}

Node* Rewriter::rewrite_leaf(const Node& leaf) { return builder_.function().leaf(leaf.op, leaf.type, leaf.immediate); }

Node* Rewriter::mapped(const Node* value) {
  Node*& replacement = map_[value];
  if (!replacement) {
    KC_ASSERT(value->kind() == Kind::Leaf);
    replacement = rewrite_leaf(*value);
  }
  return replacement;
}

Values Rewriter::mapped(const Values& values) {
  Values replacements;
  replacements.reserve(values.size());
  for (const Node* value : values) replacements.push_back(mapped(value));
  return replacements;
}

void Rewriter::bind(const Values& values, const Values& replacements) {
  KC_ASSERT(values.size() == replacements.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    Node* replacement = map_[values[i]] = replacements[i];
    if (replacement->name.empty() && replacement->kind() != Kind::Leaf) replacement->name = values[i]->name;
  }
}

Location Rewriter::locate(const Location& location) {
  if (!location) return call_site_;
  if (!call_site_) return location;
  Location& inlined = inlined_places_[location.get()];
  if (!inlined) {
    SourcePlace place = *location;
    place.caller = locate(location->caller);
    inlined = std::make_shared<const SourcePlace>(std::move(place));
  }
  return inlined;
}

void Rewriter::rewrite_region(const Region& region) {
  for (const Node* node : region) {
    if (!builder_.reachable()) return;
    builder_.location = locate(node->location);
    rewrite(*node);
  }
}

Builder::Body Rewriter::copy_of(const Node& construct, std::size_t region) {
  return [this, &construct, region](Node* label) {
    bind(&construct, label);
    rewrite_region(construct.regions[region]);
  };
}

// A parameter that never changes is dropped, and a loop that never repeats is a block.
void Rewriter::copy_loop(const Node& loop) {
  const Node* next = next_of(loop);
  Values initial, carried, following;
  for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
    bind(loop.parameters[i], mapped(loop.operand(i)));
    if (!next || is_unchanged(next->operand(i), loop, i)) continue;
    initial.push_back(mapped(loop.operand(i)));
    carried.push_back(loop.parameters[i]);
    following.push_back(next->operand(i));
  }
  if (!next) return bind(loop.results, builder_.block(types_of(loop.results), copy_of(loop, 0)));
  bind(loop.results, builder_.loop(initial, types_of(loop.results), [&](Node* label) {
    bind(&loop, label);
    bind(carried, label->parameters);
    rewrite_region({loop.regions[0].begin(), loop.regions[0].end() - 1});
    if (builder_.reachable()) builder_.next(mapped(following));
  }));
}

Node* Rewriter::passes_first_test(const Node& loop, const Node& test) {
  bind(loop.parameters, mapped(loop.operands));
  rewrite_region({loop.regions[0].begin(), std::ranges::find(loop.regions[0], &test)});
  return leaving_arm(test) == 1 ? mapped(test.operand(0)) : builder_.negate(mapped(test.operand(0)));
}

Values Rewriter::extend_loop(const Node& loop, const Values& initial, const std::function<Values(const Values&)>& trip,
                             const Types& more_results) {
  const auto joined = [](auto first, const auto& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  };
  const Values results = builder_.loop(joined(mapped(loop.operands), initial),
                                       joined(types_of(loop.results), more_results), [&](Node* label) {
                                         const auto added = label->parameters.begin() + std::ssize(loop.parameters);
                                         bind(&loop, label);
                                         bind(loop.parameters, {label->parameters.begin(), added});
                                         const Values following = trip({added, label->parameters.end()});
                                         if (builder_.reachable())
                                           builder_.next(joined(mapped(next_of(loop)->operands), following));
                                       });
  const auto added = results.begin() + std::ssize(loop.results);
  bind(loop.results, {results.begin(), added});
  return {added, results.end()};
}

void Rewriter::rewrite(const Node& node) { rule_ ? rule_(*this, node) : copy_node(node); }

void Rewriter::copy_node(const Node& node) {
  switch (node.op) {
    case Op::Block: return bind(node.results, builder_.block(types_of(node.results), copy_of(node, 0)));
    case Op::If:
      return bind(node.results,
                  builder_.branch(mapped(node.operand(0)), types_of(node.results), copy_of(node, 0), copy_of(node, 1)));
    case Op::EachThread: return builder_.each_thread(copy_of(node, 0));
    case Op::Loop: return copy_loop(node);
    case Op::Exit: return builder_.exit(map_[node.owner], mapped(node.operands));
    case Op::Unreachable: return builder_.unreachable();
    case Op::Call:
    case Op::CallPointer:
    case Op::LoadVector:
      return bind(node.results, builder_.call(node.op, node.immediate, mapped(node.operands), types_of(node.results)));
    default: return bind(&node, builder_.emit(node.op, node.type, mapped(node.operands), node.immediate, node.name));
  }
}

Function copy_of(const Function& function, const Rewriter::Rule& rule) { return rewritten(function, rule); }

Module copy_of(const Module& source, const Rewriter::Rule& rule) {
  Module module = source.blank();
  for (const Function& function : source.functions) module.functions.push_back(copy_of(function, rule));
  return module;
}

}  // namespace kc::ir
