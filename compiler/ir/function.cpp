#include "compiler/ir/function.hpp"

#include <fmt/core.h>

#include "compiler/ir/semantics.hpp"

namespace kc::ir {

void internal_error(const std::string& what, const char* file, int line) {
  throw InternalError(fmt::format("internal error in kernelc ({}:{}): {}", file, line, what));
}

Function::Function(std::string name, const Types& parameters, const Types& results)
    : body_(create(Op::Block, Type::Void)) {
  body_->name = std::move(name);
  for (const Type type : parameters) add_parameter(*body_, type);
  for (const Type type : results) add_result(*body_, type);
}

Function Function::blank() const {
  Function copy(name(), types_of(body_->parameters), types_of(body_->results));
  copy.body_->location = body_->location;
  copy.set_routine(is_routine());
  for (std::size_t i = 0; i < body_->parameters.size(); ++i)
    copy.body_->parameters[i]->name = body_->parameters[i]->name;
  return copy;
}

Node* Function::create(Op op, Type type, Values operands, std::uint64_t immediate) {
  Node& node = storage_->nodes.emplace_back();
  node.op = op;
  node.type = type;
  node.id = static_cast<unsigned>(id_limit() - 1);
  node.immediate = immediate;
  node.operands = std::move(operands);
  if (node.kind() == Kind::Construct) node.regions.resize(op == Op::If ? 2 : 1);
  return &node;
}

Node* Function::add_parameter(Node& owner, Type type) {
  Node* region_value = owner.parameters.emplace_back(create(Op::Parameter, type));
  region_value->owner = &owner;
  return region_value;
}

Node* Function::add_result(Node& owner, Type type) {
  Node* region_value = owner.results.emplace_back(create(Op::Result, type));
  region_value->owner = &owner;
  return region_value;
}

Node* Function::leaf(Op op, Type type, std::uint64_t immediate) {
  Node*& node = storage_->leaves[{op, type, immediate}];
  if (!node) node = create(op, type, {}, immediate);
  return node;
}

std::string describe_calls(const Location& place) {
  std::string text;
  for (Location call = place ? place->caller : nullptr; call; call = call->caller)
    text += (text.empty() ? ", called from " : ", from ") + call->file + ":" + std::to_string(call->line);
  return text;
}

Types types_of(const Values& values) {
  Types types;
  types.reserve(values.size());
  for (const Node* value : values) types.push_back(value->type);
  return types;
}

std::size_t index_in_owner(const Node& region_value) {
  const Values& region_values =
      region_value.op == Op::Parameter ? region_value.owner->parameters : region_value.owner->results;
  return std::ranges::find(region_values, &region_value) - region_values.begin();
}

std::size_t count_nodes(const Region& region) {
  return count_nodes(region, [](const Node&) { return true; });
}

bool exits_to(const Region& region, const Node& construct) {
  return contains(region, [&](const Node& node) { return node.op == Op::Exit && node.owner == &construct; });
}

std::optional<std::size_t> leaving_arm(const Node& node) {
  if (node.op != Op::If || !node.results.empty()) return std::nullopt;
  for (std::size_t arm = 0; arm < 2; ++arm) {
    const Region& other = node.regions[1 - arm];
    if (other.size() == 1 && other[0]->owner == &node && !exits_to(node.regions[arm], node)) return arm;
  }
  return std::nullopt;
}

bool is_defined_before(const Node* value, const Node& construct) {
  return value->kind() == Kind::Leaf || (value->kind() == Kind::RegionValue ? value->owner : value)->id < construct.id;
}

Node* next_of(const Node& loop) {
  Node* last = loop.regions[0].back();
  return last->op == Op::Next ? last : nullptr;
}

Bits evaluate(const Node& node, std::span<const Bits> operands) {
  const auto at = [&](std::size_t i) { return i < operands.size() ? operands[i] : 0; };
  return compute(node.op, node.type, node.operand(0)->type, node.immediate, at(0), at(1), at(2));
}

}  // namespace kc::ir
