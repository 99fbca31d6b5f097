#include <algorithm>

#include "compiler/cuda/tunings.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/provenance.hpp"
#include "compiler/passes/uniformity.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

constexpr std::int64_t widest_access = 16, largest_element = 64;

/// The entry is unrolled, and one that is long does not wait for memory anyway.
constexpr std::size_t max_unrolled_nodes = 1024;

/// A pack, and where its first element is: `moving + displacement` bytes into the array.
struct Place {
  Pack pack;
  const Node* moving;
  std::int64_t displacement;
  std::set<std::int64_t> touched = {};  ///< Its fields.
};

struct Member {
  std::size_t place;
  std::int64_t field;
};

class Survey {
 public:
  Survey(const Module& module, bool disjoint, Builder& guard)
      : module_(module),
        disjoint_(disjoint),
        provenance_(module, module.entry()),
        invariants_(module, module.entry(), guard) {}

  /// Whether everything that should be in a pack can be.
  bool find_packs() {
    const Region& region = module_.entry().region();
    const passes::Uniformity lanes(module_, passes::Uniformity::along_axis(module_.rank() - 1));
    const std::set<const Node*> certain(region.begin(), region.end());
    bool suits = region.back()->op == Op::Exit, may_have_failed = false;
    walk(region, [&](const Node& node) {
      const bool returns_early = node.op == Op::Exit && node.owner == &module_.entry().body() && &node != region.back();
      if (node.op == Op::Loop || node.op == Op::Call || returns_early) suits = false;
      may_have_failed |= node.kind() == Kind::Check;  // What follows may be in bounds only because of it.
      if (!suits || !node.accesses_memory()) return;
      accesses_.push_back(&node);
      const passes::Variation offset = lanes.of(node.operand(1));
      if (offset.form != passes::Variation::Form::Linear) return;
      const bool can_move = node.op == Op::Store || (node.op == Op::Load && !may_have_failed);
      suits = can_move && certain.contains(&node) && add(node, offset.step);
    });
    const auto has_holes = [](const Place& place) {
      return place.pack.is_stored && std::ssize(place.touched) < place.pack.fields;
    };
    return suits && !places.empty() && std::ranges::none_of(places, has_holes) && keeps_order();
  }

  std::int64_t element_size(const Place& place) const { return module_.arguments[place.pack.argument].size; }

  /// That each row of each place starts where a pack of `width` elements may.
  Node* alignment_condition(std::int64_t width) {
    Builder& guard = invariants_.guard();
    Node* all = guard.boolean(true);
    const auto require_multiple = [&](Node* value, std::int64_t of) {
      Node* rest = guard.binary(Op::And, value, guard.i64(of - 1));
      all = guard.binary(Op::And, all, guard.compare(Op::Eq, rest, guard.i64(0)));
    };
    for (const Place& place : places) {
      const std::int64_t size = element_size(place), alignment = std::min(width * size, widest_access);
      Node* array = guard.function().leaf(Op::Argument, Type::Ptr, place.pack.argument);
      require_multiple(guard.emit(Op::Bitcast, Type::I64, {array}), alignment);
      // The offset is a sum of multiples of the indices, so its values at the origin and one step from it tell all.
      for (int axis = -1; axis < module_.rank() - 1; ++axis) {
        std::map<const Node*, Node*> known;
        require_multiple(guard.add(at_unit_index(place.moving, axis, known), guard.i64(place.displacement)),
                         std::max(alignment, size));
      }
    }
    return all;
  }

  std::vector<Place> places;
  std::map<const Node*, Member> members;

 private:
  bool add(const Node& access, std::int64_t step) {
    const Node *array = access.operand(0), *offset = access.operand(1);
    const Type type = access.accessed_type();
    if (array->op != Op::Argument || type == Type::Ptr) return false;
    const Argument& argument = module_.arguments[array->immediate];
    const bool is_displaced = offset->op == Op::Add && offset->operand(1)->is_constant();
    const Node* moving = is_displaced ? offset->operand(0) : offset;
    const std::int64_t constant = is_displaced ? offset->operand(1)->integer() : 0, within = constant & (step - 1);
    if (argument.role != Role::Buffer || step != argument.size || step > largest_element ||
        !std::has_single_bit(static_cast<Bits>(step)) || step < size_of(type) || within % size_of(type) != 0 ||
        !is_affine(moving))
      return false;

    const bool is_stored = access.op == Op::Store;
    auto place = std::ranges::find_if(places, [&](const Place& other) {
      return other.pack.argument == array->immediate && other.pack.is_stored == is_stored && other.moving == moving &&
             other.displacement == constant - within;
    });
    if (place == places.end()) {
      const Pack pack{array->immediate, type, static_cast<int>(step / size_of(type)), is_stored};
      place = places.insert(place, {pack, moving, constant - within});
    }
    place->touched.insert(within / size_of(type));
    members[&access] = {static_cast<std::size_t>(place - places.begin()), within / size_of(type)};
    return width_of(place->pack.type) == width_of(type);
  }

  bool is_affine(const Node* value) {
    if (value->op == Op::LaunchIndex || invariants_.holds_for(value) || affine_.contains(value)) return true;
    const bool is_scaled = value->op == Op::Mul && std::ranges::any_of(value->operands, [&](const Node* factor) {
                             return invariants_.holds_for(factor);
                           });
    if (value->op != Op::Add && value->op != Op::Sub && !is_scaled) return false;
    return is_affine(value->operand(0)) && is_affine(value->operand(1)) && affine_.insert(value).second;
  }

  /// An affine value, where the index is 1 on `axis` and 0 on the others.
  Node* at_unit_index(const Node* value, int axis, std::map<const Node*, Node*>& known) {
    Builder& guard = invariants_.guard();
    if (value->op == Op::LaunchIndex) return guard.i64(static_cast<int>(value->immediate) == axis);
    if (invariants_.holds_for(value)) return invariants_.in_guard(value);
    if (known.contains(value)) return known[value];
    Node *left = at_unit_index(value->operand(0), axis, known), *right = at_unit_index(value->operand(1), axis, known);
    return known[value] = guard.binary(value->op, left, right);
  }

  bool may_overlap(const Node& packed, const Node& other) const {
    return std::ranges::any_of(provenance_.origins(other.operand(0)), [&](const passes::Origin& origin) {
      return origin.op == Op::Argument && (!disjoint_ || origin.number == packed.operand(0)->immediate);
    });
  }

  /// Packs are loaded before all else, and stored after. Other indices do not matter: to meet them would be a race.
  bool keeps_order() const {
    for (std::size_t second = 0; second < accesses_.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const Node &earlier = *accesses_[first], &later = *accesses_[second];
        if (earlier.op == Op::Load) continue;
        const auto sunk = members.find(&earlier), other = members.find(&later);
        const bool together =
            sunk != members.end() && other != members.end() && sunk->second.place == other->second.place;
        if (sunk != members.end() && !together && may_overlap(earlier, later)) return false;
        if (other != members.end() && later.op == Op::Load && may_overlap(later, earlier)) return false;
      }
    }
    return true;
  }

  const Module& module_;
  bool disjoint_;
  passes::Provenance provenance_;
  passes::Invariants invariants_;
  std::vector<const Node*> accesses_;
  std::set<const Node*> affine_;
};

/// Writes the entry with parameters for its packed loads, and results for its packed stores.
class Unpacker : public Rewriter {
 public:
  Unpacker(const Function& source, Builder& builder, const Survey& survey)
      : Rewriter(source, builder), survey_(survey) {
    Function& function = builder.function();
    for (const Place& place : survey.places) {
      Values& fields = fields_.emplace_back(place.pack.fields);
      for (Node*& field : fields) {
        if (!place.pack.is_stored) field = function.add_parameter(function.body(), place.pack.type);
        if (place.pack.is_stored) function.add_result(function.body(), place.pack.type);
      }
    }
  }

 private:
  void rewrite(const Node& node) override {
    if (const auto member = survey_.members.find(&node); member != survey_.members.end()) {
      Node*& field = fields_[member->second.place][member->second.field];
      if (node.op == Op::Load) return bind(&node, builder().emit(Op::Bitcast, node.type, {field}));
      field = builder().emit(Op::Bitcast, survey_.places[member->second.place].pack.type, {mapped(node.operand(2))});
    } else if (&node == source().region().back()) {
      Values results = mapped(node.operands);
      for (std::size_t i = 0; i < fields_.size(); ++i)
        if (survey_.places[i].pack.is_stored) results.insert(results.end(), fields_[i].begin(), fields_[i].end());
      builder().exit(&builder().function().body(), results);
    } else {
      Rewriter::rewrite(node);
    }
  }

  const Survey& survey_;
  std::vector<Values> fields_;
};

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

Node* pack_accesses(Module& module, Options& options, Builder& guard) {
  const std::size_t size = count_nodes(module.entry().region());
  if (!module.group.empty() || size > max_unrolled_nodes) return nullptr;
  Survey survey(module, options.disjoint, guard);
  if (!survey.find_packs()) return nullptr;
  std::int64_t width = widest_access;
  for (const Place& place : survey.places)
    width = std::clamp<std::int64_t>(widest_access / survey.element_size(place), 1, width);
  if (module.is_reduction()) width = reduction_width(module);
  Node* condition = survey.alignment_condition(width);
  if (condition->is(0) || size * width > max_unrolled_nodes) return nullptr;

  for (const Place& place : survey.places) options.tuned.packs.push_back(place.pack);
  options.tuned.pack_width = static_cast<unsigned>(width);
  options.tuned.places = module.functions.size();
  module.functions.push_back(places_function(survey.places));
  Function entry = module.entry().blank();
  const Values own = entry.body().parameters;
  Builder builder(entry);
  Unpacker(module.entry(), builder, survey).write_function(own);
  passes::remove_dead_code(entry);
  module.entry() = std::move(entry);
  return condition;
}

}  // namespace kc::cuda
