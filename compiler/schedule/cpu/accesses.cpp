#include "compiler/schedule/cpu/accesses.hpp"

#include <algorithm>
#include <set>

#include "compiler/analysis/alignment.hpp"

namespace kc::schedule {
namespace {

using namespace ir;

/// An object can be interleaved if it is always accessed in aligned pieces of one size, and only directly or through
/// parameters that stand for nothing else. Returns those objects and parameters, each with its object.
std::unordered_map<const Node*, const Node*> find_interleaved(const Module& module) {
  if (!contains(module, [](const Node& node) { return node.op == Op::Private; })) return {};
  const analysis::Alignment alignment(module);
  const auto piece_of = [&](const Node& access) {
    const int size = size_of(access.accessed_type());
    return alignment.of_offset(access) == size ? size : 0;
  };
  const auto parameter_for = [&](const Node& call, std::size_t i) {
    return module.functions[call.immediate].body().parameters[i];
  };
  std::unordered_map<const Node*, const Node*> sole_arguments;  // Null for a parameter that has several.
  walk(module, [&](const Node& node) {
    for (std::size_t i = 0; node.op == Op::Call && i < node.operands.size(); ++i) {
      const Node*& sole = sole_arguments.emplace(parameter_for(node, i), node.operand(i)).first->second;
      if (sole != node.operand(i)) sole = nullptr;
    }
  });
  std::unordered_map<const Node*, const Node*> objects;
  std::map<const Node*, std::set<int>> sizes;
  walk(module, [&](const Node& node) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node* object = node.operand(i);
      while (object->type == Type::Ptr && find_or(sole_arguments, object)) object = sole_arguments.at(object);
      if (object->op != Op::Private) continue;
      objects[node.operand(i)] = object;
      if (node.op != Op::Call || !sole_arguments.at(parameter_for(node, i)))
        sizes[object].insert(node.is_load_or_store() && i == 0 ? piece_of(node) : 0);
    }
  });
  std::erase_if(objects,
                [&](const auto& name) { return sizes[name.second].size() != 1 || sizes[name.second].contains(0); });
  return objects;
}

}  // namespace

// x86 shuffles are cheapest within 16 bytes. Only AVX-512 has enough registers for a line from each lane.
int Accesses::elements_in_part(std::int64_t size, std::int64_t most) const {
  const bool takes_line = prefers_lines_ && size >= 4 && lanes_ >= cache_line / 4 && most * size >= cache_line;
  return static_cast<int>(takes_line ? cache_line / size
                                     : std::bit_floor<std::size_t>(std::min<std::int64_t>({most, 16 / size, lanes_})));
}

Accesses::Accesses(const Module& module, const analysis::Uniformity& uniformity, int lanes, bool disjoint,
                   bool are_indices, bool prefers_lines)
    : uniformity_(uniformity), lanes_(lanes), prefers_lines_(prefers_lines) {
  if (lanes == 1) return;
  if (are_indices) interleaved_ = find_interleaved(module);
  const auto is_strided = [&](const Node& access) {
    const Type type = access.accessed_type();
    const Pattern pattern = pattern_of(access);
    const bool is_gather = pattern == Pattern::Gathered && access.op == Op::Load &&
                           access.operand(0)->kind() == Kind::Leaf && !may_be_near(access);
    return (pattern == Pattern::Strided || is_gather) && type != Type::I1 && type != Type::Ptr;
  };
  for (const analysis::AccessGroup& group : analysis::find_access_groups(module, disjoint, is_strided)) cut(group);
}

// A lane stores up to a whole cache line of parts before the next lane does.
void Accesses::cut(const analysis::AccessGroup& group) {
  const std::int64_t size = size_of(group[0]->accessed_type()), length = std::ssize(group);
  const bool is_small = (length <= 4 && length * size < 16) || length * size == 8;
  const bool is_dense = (is_small || (length == 2 && group[0]->op == Op::Load)) &&
                        uniformity_.of(group[0]->operand(1)).is_linear(length * size);
  // The colours of a pixel without its alpha: each is loaded with what lies between the lanes.
  if (!is_dense && size < 4 && is_loaded_whole(*group[0])) return;
  for (auto first = group.begin(); group.end() - first > 1;) {
    const std::int64_t part = elements_in_part(size, group.end() - first);
    const std::int64_t parts = group[0]->op == Op::Store ? std::min(group.end() - first, cache_line / size) / part : 1;
    const analysis::AccessGroup members(first, first + (is_dense ? length : parts * part));
    const auto [earliest, latest] = std::ranges::minmax(members, {}, &Node::id);
    const Node* leader = group[0]->op == Op::Load ? earliest : latest;
    const auto tile = std::make_shared<const Tile>(Tile{members, leader, is_dense, unsigned(is_dense ? length : part)});
    for (const Node* member : members) tiles_[member] = tile;
    first += std::ssize(members);
  }
}

bool Accesses::is_loaded_whole(const Node& access) const {
  constexpr std::int64_t widest_stride = 4;  // In elements.
  const analysis::Variation offset = uniformity_.of(access.operand(1));
  const int size = size_of(access.accessed_type());
  return access.op == Op::Load && pattern_of(access) == Pattern::Strided && offset.step > 0 &&
         offset.step % size == 0 && offset.step / size <= widest_stride;
}

bool Accesses::follows_index(const Node* value, int& budget) const {
  if (!uniformity_.of(value).is_varying()) return true;
  return --budget > 0 && (value->kind() == Kind::Pure || is_range_check(value->op)) && value->op != Op::Xor &&
         std::ranges::all_of(value->operands, [&](const Node* operand) { return follows_index(operand, budget); });
}

bool Accesses::changes_row(const Node* offset) const {
  const auto is_long = [](std::int64_t step) { return step >= cache_line || step <= -cache_line; };
  const analysis::Variation variation = uniformity_.of(offset);
  if (!variation.is_varying()) return variation.form == analysis::Variation::Form::Strided || is_long(variation.step);
  if (offset->op == Op::Mul && (!offset->operand(1)->is_constant() || is_long(offset->operand(1)->integer())))
    return true;
  constexpr std::array keep_distances{Op::Add, Op::Sub, Op::Mul, Op::SExt, Op::ZExt, Op::Trunc};
  return (std::ranges::count(keep_distances, offset->op) || is_range_check(offset->op)) &&
         std::ranges::any_of(offset->operands, [&](const Node* operand) { return changes_row(operand); });
}

bool Accesses::may_be_near(const Node& access) const {
  constexpr int fewest_lanes = 8;  // Shuffles by a variable came with AVX2.
  int budget = 32;
  return lanes_ >= fewest_lanes && access.op == Op::Load && access.operand(0)->kind() == Kind::Leaf &&
         access.type != Type::I1 && access.type != Type::Ptr && pattern_of(access) == Pattern::Gathered &&
         follows_index(access.operand(1), budget) && !changes_row(access.operand(1));
}

Accesses::Pattern Accesses::pattern_of(const Node& access) const {
  const analysis::Variation offset = uniformity_.of(access.operand(1));
  if (is_interleaved(access.operand(0))) return offset.is_uniform() ? Pattern::Contiguous : Pattern::Gathered;
  if (offset.is_varying() || !uniformity_.of(access.operand(0)).is_uniform()) return Pattern::Gathered;
  if (offset.is_uniform()) return Pattern::Broadcast;
  const int size = size_of(access.accessed_type());
  return offset.is_linear(size) || offset.is_linear(-size) ? Pattern::Contiguous
         : tile_of(access)                                 ? Pattern::Transposed
                                                           : Pattern::Strided;
}

}  // namespace kc::schedule
