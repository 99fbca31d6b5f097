#include "compiler/codegen/cuda/packing.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::cuda {

using namespace ir;

namespace {

Function places_function(const std::vector<Place>& places) {
  Function function("places", {}, Types(places.size(), Type::I64));
  Builder builder(function);
  std::map<const Node*, Node*> copies;
  const std::function<Node*(const Node*)> copy = [&](const Node* value) {
    if (value->kind() == Kind::Leaf) return function.leaf(value->op, value->type, value->immediate);
    if (copies.contains(value)) return copies[value];
    Values operands;
    for (const Node* operand : value->operands) operands.push_back(copy(operand));
    return copies[value] = builder.emit(value->op, value->type, operands, value->immediate);
  };
  Values offsets;
  for (const Place& place : places) offsets.push_back(builder.add(copy(place.moving), builder.i64(place.displacement)));
  builder.exit(&function.body(), offsets);
  return function;
}

}  // namespace

/// Writes the entry with parameters for its packed loads, and results for its packed stores.
class Packing::Unpacker : public Rewriter {
 public:
  Unpacker(const Function& source, Builder& builder, const Packing& packing)
      : Rewriter(source, builder), packing_(packing) {
    Function& function = builder.function();
    for (const Place& place : packing.places_) {
      Values& fields = fields_.emplace_back(place.pack.fields);
      for (Node*& field : fields) {
        if (!place.pack.is_stored) field = function.add_parameter(function.body(), place.pack.type);
        if (place.pack.is_stored) function.add_result(function.body(), place.pack.type);
      }
    }
  }

 private:
  void rewrite(const Node& node) override {
    if (const auto member = packing_.members_.find(&node); member != packing_.members_.end()) {
      Node*& field = fields_[member->second.place][member->second.field];
      if (node.op == Op::Load) return bind(&node, builder().emit(Op::Bitcast, node.type, {field}));
      field = builder().emit(Op::Bitcast, packing_.places_[member->second.place].pack.type, {mapped(node.operand(2))});
    } else if (&node == source().region().back()) {
      Values results = mapped(node.operands);
      for (std::size_t i = 0; i < fields_.size(); ++i)
        if (packing_.places_[i].pack.is_stored) results.insert(results.end(), fields_[i].begin(), fields_[i].end());
      builder().exit(&builder().function().body(), results);
    } else {
      Rewriter::rewrite(node);
    }
  }

  const Packing& packing_;
  std::vector<Values> fields_;
};

Packing::Packing(Module& module, Options& options, Builder& guard)
    : module_(module),
      options_(options),
      guard_(guard),
      provenance_(module, module.entry()),
      invariants_(module, module.entry(), guard, options.fast_math) {
  const Region& region = module.entry().region();
  const std::set<const Node*> certain(region.begin(), region.end());
  std::set<const Node*> computed;
  const auto is_known = [&](const Node* value) { return value->kind() == Kind::Leaf || computed.contains(value); };
  bool runs_straight = region.back()->op == Op::Exit && module.group.empty(), may_have_failed = false;
  walk(region, [&](const Node& node) {
    const bool returns_early = node.op == Op::Exit && node.owner == &module.entry().body() && &node != region.back();
    if (node.op == Op::Call || returns_early) runs_straight = false;
    may_have_failed |= node.kind() == Kind::Check;  // What follows may be in bounds only because of it.
    if (node.kind() == Kind::Pure && std::ranges::all_of(node.operands, is_known)) computed.insert(&node);
    if (!node.accesses_memory()) return;
    accesses_.push_back(&node);
    const Node* array = node.operand(0);
    if ((node.op == Op::Store || (node.op == Op::Load && !may_have_failed)) && certain.contains(&node) &&
        array->op == Op::Argument && module.arguments[array->immediate].role == Role::Buffer &&
        node.accessed_type() != Type::Ptr && is_known(node.operand(1)))
      movable_.insert(&node);
  });
  if (!runs_straight) movable_.clear();
}

bool Packing::add(const Node& access, const Place& place, std::int64_t field) {
  auto found = std::ranges::find_if(places_, [&](const Place& other) {
    return other.pack.argument == place.pack.argument && other.pack.is_stored == place.pack.is_stored &&
           other.moving == place.moving && other.displacement == place.displacement;
  });
  if (found == places_.end()) found = places_.insert(found, place);
  members_[&access] = {static_cast<std::size_t>(found - places_.begin()), field};
  return width_of(found->pack.type) == width_of(place.pack.type) && found->pack.fields == place.pack.fields;
}

Node* Packing::is_aligned(const Place& place, std::int64_t width) {
  const std::int64_t alignment = std::min(width * place.pack.bytes(), widest_access);
  Node* array =
      guard_.emit(Op::Bitcast, Type::I64, {guard_.function().leaf(Op::Argument, Type::Ptr, place.pack.argument)});
  Node* rest = guard_.binary(Op::And, array, guard_.i64(alignment - 1));
  if (place.displacement % alignment != 0) return guard_.boolean(false);
  return guard_.binary(Op::And, guard_.compare(Op::Eq, rest, guard_.i64(0)),
                       is_multiple(place.moving, std::max(alignment, place.boundary), width));
}

/// `of` is a power of two below 256, so nothing that wraps changes the answer.
Node* Packing::is_multiple(const Node* value, std::int64_t of, std::int64_t width) {
  const auto [known, is_new] = multiples_.try_emplace({value, of, width});
  if (is_new) known->second = find_if_multiple(value, of, width);
  return known->second;
}

Node* Packing::find_if_multiple(const Node* value, std::int64_t of, std::int64_t width) {
  if (of == 1) return guard_.boolean(true);
  if (invariants_.holds_for(value)) {
    Node* rest = guard_.binary(Op::And, invariants_.in_guard(value), guard_.constant(value->type, of - 1));
    return guard_.compare(Op::Eq, rest, guard_.constant(value->type, 0));
  }
  const auto operand = [&](std::size_t i) { return is_multiple(value->operand(i), of, width); };
  switch (value->op) {
    case Op::LaunchIndex:
      return guard_.boolean(std::cmp_equal(value->immediate, module_.rank() - 1) && width % of == 0);
    case Op::Add:
    case Op::Sub: return guard_.binary(Op::And, operand(0), operand(1));
    case Op::Mul:
      if (!value->operand(1)->is_constant()) return guard_.binary(Op::Or, operand(0), operand(1));
      return is_multiple(value->operand(0), of / std::gcd(value->operand(1)->integer() % of, of), width);
    case Op::SExt:
    case Op::ZExt:
    case Op::Trunc: return value->operand(0)->type == Type::I1 ? guard_.boolean(false) : operand(0);
    default: return guard_.boolean(false);
  }
}

bool Packing::has_holes() const {
  std::vector<std::set<std::int64_t>> touched(places_.size());
  for (const auto& [access, member] : members_) touched[member.place].insert(member.field);
  return !std::ranges::equal(places_, touched, [](const Place& place, const auto& fields) {
    return !place.pack.is_stored || std::ssize(fields) == place.pack.fields;
  });
}

bool Packing::may_overlap(const Node& packed, const Node& other) const {
  return std::ranges::any_of(provenance_.origins(other.operand(0)), [&](const analysis::Origin& origin) {
    return origin.op == Op::Argument && (!options_.disjoint || origin.number == packed.operand(0)->immediate);
  });
}

/// Packs are loaded before all else, and stored after. Other indices do not matter: to meet them would be a race.
bool Packing::keeps_order() const {
  for (std::size_t second = 0; second < accesses_.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      const Node &earlier = *accesses_[first], &later = *accesses_[second];
      if (earlier.op == Op::Load) continue;
      const auto sunk = members_.find(&earlier), other = members_.find(&later);
      const bool together =
          sunk != members_.end() && other != members_.end() && sunk->second.place == other->second.place;
      if (sunk != members_.end() && !together && may_overlap(earlier, later)) return false;
      if (other != members_.end() && later.op == Op::Load && may_overlap(later, earlier)) return false;
    }
  }
  return true;
}

Node* Packing::take_out(std::int64_t width) {
  if (places_.empty() || has_holes() || !keeps_order()) return nullptr;
  Node* condition = guard_.boolean(true);
  for (const Place& place : places_) condition = guard_.binary(Op::And, condition, is_aligned(place, width));
  if (condition->is(0)) return nullptr;

  Tuned& tuned = options_.tuned;
  for (const Place& place : places_) tuned.packs.push_back(place.pack);
  tuned.pack_width = static_cast<unsigned>(width);
  tuned.places = module_.functions.size();
  Function offsets = places_function(places_), entry = module_.entry().blank();
  const Values own = entry.body().parameters;
  Builder builder(entry);
  Unpacker(module_.entry(), builder, *this).write_function(own);
  transforms::remove_dead_code(entry);
  module_.entry() = std::move(entry);
  module_.functions.push_back(std::move(offsets));
  return condition;
}

}  // namespace kc::cuda
