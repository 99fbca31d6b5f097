// The vectors are loaded before all else that a thread does, and stored after it.
#include <bit>

#include "compiler/analysis/access_groups.hpp"
#include "compiler/analysis/alignment.hpp"
#include "compiler/analysis/uniformity.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// Neighbouring elements of an array, from `moving + displacement` bytes on, that a thread moves at once.
struct VectorAccess {
  const Node* array;
  Type type;
  bool is_stored;
  const Node* moving;
  std::int64_t displacement;
  std::int64_t fields;        ///< How many values of the type belong to one index.
  std::int64_t boundary = 1;  ///< What `moving` must be a multiple of, however little alignment asks.

  std::int64_t bytes() const { return fields * size_of(type); }
};

/// Where a scalar access has gone.
struct VectorField {
  std::size_t vector;
  std::int64_t field;
};

using VectorFields = std::map<const Node*, VectorField>;

/// Writes the entry for one of a thread's indices, with elements of the vectors in place of its accesses.
class FieldBinder : public IndexBinder {
 public:
  FieldBinder(const Module& module, Builder& builder, Node* index, const VectorFields& fields,
              std::function<Node*&(VectorField)> element, const std::vector<VectorAccess>& vectors)
      : IndexBinder(module.entry(), builder, module.rank() - 1, index),
        fields_(fields),
        element_(std::move(element)),
        vectors_(vectors) {}

  Values write(const Values& accumulator) {
    const Region& region = source().region();
    bind(source().body().parameters, accumulator);
    rewrite_region({region.begin(), region.end() - 1});
    return mapped(region.back()->operands);
  }

 private:
  void rewrite(const Node& node) override {
    const auto found = fields_.find(&node);
    if (found == fields_.end()) return Rewriter::rewrite(node);
    Node*& element = element_(found->second);
    if (node.op == Op::Load) return bind(&node, builder().emit(Op::Bitcast, node.type, {element}));
    element = builder().emit(Op::Bitcast, vectors_[found->second.vector].type, {mapped(node.operand(2))});
  }

  const VectorFields& fields_;
  std::function<Node*&(VectorField)> element_;
  const std::vector<VectorAccess>& vectors_;
};

/// One attempt to put the entry's accesses into vectors.
class AccessVectoriser {
 public:
  AccessVectoriser(Module& module, const VectorLimits& limits, bool disjoint, Invariants& invariants)
      : module_(module), limits_(limits), disjoint_(disjoint), guard_(invariants.guard()), alignment_(invariants) {
    find_movable_accesses();
  }

  /// A thread takes neighbouring indices. Fails unless each access that moves with them is to neighbouring elements.
  Node* across_indices() {
    const Region& region = module_.entry().region();
    const std::size_t size = count_nodes(region);
    if (size > limits_.operations || contains(region, [](const Node& node) { return node.op == Op::Loop; }))
      return nullptr;
    const Uniformity lanes(module_, Uniformity::along_axis(module_.rank() - 1));
    for (const Node* access : accesses_) {
      const Variation offset = lanes.of(access->operand(1));
      if (offset.form == Variation::Form::Strided) return nullptr;  // The lanes would lie further apart in it.
      if (offset.form == Variation::Form::Linear && !add_element(*access, offset.step)) return nullptr;
    }
    std::int64_t width = limits_.access_bytes;
    for (const VectorAccess& vector : vectors_)
      width = std::clamp<std::int64_t>(limits_.access_bytes / vector.bytes(), 1, width);
    if (module_.is_reduction()) width = limits_.reduction_width;
    return size * width > limits_.operations ? nullptr : apply(static_cast<int>(width));
  }

  /// The neighbouring elements that one index loads or stores, where they fill the widest access.
  Node* within_index() {
    const auto is_wanted = [&](const Node& access) { return movable_.contains(&access) && split_offset(access).base; };
    std::int64_t room = limits_.bytes_per_index;
    for (const AccessGroup& group : find_access_groups(module_, disjoint_, is_wanted)) {
      const std::int64_t size = size_of(group[0]->accessed_type());
      for (auto first = group.begin(); first != group.end();) {
        const std::int64_t bytes = std::min((group.end() - first) * size, room);
        const VectorAccess vector = vector_at(**first, 0, bytes / limits_.access_bytes * limits_.access_bytes);
        if (vector.fields == 0 || is_aligned(vector, 1)->is(0)) {
          ++first;
          continue;
        }
        room -= vector.bytes();
        for (std::int64_t field = 0; field < vector.fields; ++field)
          if (!add(**first++, vector, field)) return nullptr;
      }
    }
    return apply(1);
  }

 private:
  /// A movable access is a plain one to an array, certain to happen, at a place that is known before the entry runs.
  void find_movable_accesses() {
    const Region& region = module_.entry().region();
    const std::set<const Node*> certain(region.begin(), region.end());
    std::set<const Node*> computed;
    const auto is_known = [&](const Node* value) { return value->kind() == Kind::Leaf || computed.contains(value); };
    bool runs_straight = region.back()->op == Op::Exit && module_.group.empty(), may_have_failed = false;
    walk(region, [&](const Node& node) {
      const bool returns_early = node.op == Op::Exit && node.owner == &module_.entry().body() && &node != region.back();
      if (node.op == Op::Call || returns_early) runs_straight = false;
      may_have_failed |= node.kind() == Kind::Check;  // What follows may be in bounds only because of it.
      if (node.kind() == Kind::Pure && std::ranges::all_of(node.operands, is_known)) computed.insert(&node);
      if (!node.accesses_memory()) return;
      accesses_.push_back(&node);
      const Node* array = node.operand(0);
      if ((node.op == Op::Store || (node.op == Op::Load && !may_have_failed)) && certain.contains(&node) &&
          array->op == Op::Argument && module_.arguments[array->immediate].role == Role::Buffer &&
          node.accessed_type() != Type::Ptr && is_known(node.operand(1)))
        movable_.insert(&node);
    });
    if (!runs_straight) movable_.clear();
  }

  /// The vector of so many bytes that starts `before` bytes before the access.
  static VectorAccess vector_at(const Node& access, std::int64_t before, std::int64_t bytes) {
    const SplitOffset offset = split_offset(access);
    return {.array = access.operand(0),
            .type = access.accessed_type(),
            .is_stored = access.op == Op::Store,
            .moving = offset.base,
            .displacement = offset.constant - before,
            .fields = bytes / size_of(access.accessed_type())};
  }

  /// For an access that moves by `step` bytes from one index to the next.
  bool add_element(const Node& access, std::int64_t step) {
    if (!movable_.contains(&access)) return false;
    const std::int64_t size = size_of(access.accessed_type()), within = split_offset(access).constant & (step - 1);
    if (step != module_.arguments[access.operand(0)->immediate].size || step > limits_.element_bytes ||
        !std::has_single_bit(static_cast<Bits>(step)) || step < size || within % size != 0)
      return false;
    VectorAccess vector = vector_at(access, within, step);
    vector.boundary = step;  // A whole element is loaded, so a vector that began within one would reach past the last.
    return add(access, vector, within / size);
  }

  /// Fails if a vector of another form is at that place.
  bool add(const Node& access, const VectorAccess& vector, std::int64_t field) {
    auto found = std::ranges::find_if(vectors_, [&](const VectorAccess& other) {
      return other.array == vector.array && other.is_stored == vector.is_stored && other.moving == vector.moving &&
             other.displacement == vector.displacement;
    });
    if (found == vectors_.end()) found = vectors_.insert(found, vector);
    fields_[&access] = {static_cast<std::size_t>(found - vectors_.begin()), field};
    return width_of(found->type) == width_of(vector.type) && found->fields == vector.fields;
  }

  /// An i1 of the guard: that the vector is aligned for the elements of `width` indices.
  Node* is_aligned(const VectorAccess& vector, std::int64_t width) {
    const std::int64_t alignment = std::min(width * vector.bytes(), limits_.access_bytes);
    if (vector.displacement % alignment != 0) return guard_.boolean(false);
    return guard_.both(alignment_.is_aligned(vector.array, alignment),
                       alignment_.is_multiple(vector.moving, std::max(alignment, vector.boundary), width));
  }

  bool stores_have_holes() const {
    std::vector<std::set<std::int64_t>> touched(vectors_.size());
    for (const auto& [access, place] : fields_) touched[place.vector].insert(place.field);
    return !std::ranges::equal(vectors_, touched, [](const VectorAccess& vector, const auto& fields) {
      return !vector.is_stored || std::ssize(fields) == vector.fields;
    });
  }

  /// Other indices do not matter: to meet one of them would be a race.
  bool keeps_order() const {
    const Aliasing aliasing(module_, disjoint_);
    for (std::size_t second = 0; second < accesses_.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const Node &earlier = *accesses_[first], &later = *accesses_[second];
        if (earlier.op == Op::Load) continue;
        const auto sunk = fields_.find(&earlier), other = fields_.find(&later);
        const bool sinks = sunk != fields_.end(), moves = other != fields_.end();
        if (sinks && moves && sunk->second.vector == other->second.vector) continue;
        if ((sinks || (moves && later.op == Op::Load)) && aliasing.may_overlap(earlier, later)) return false;
      }
    }
    return true;
  }

  Values write_block(Builder& b, Values accumulator, int width) const {
    NodeMap<Node*> copies(module_.entry());
    const auto place_of = [&](const VectorAccess& vector) {
      return Values{b.recompute(vector.array, copies),
                    b.add(b.recompute(vector.moving, copies), b.i64(vector.displacement))};
    };
    std::vector<Values> elements;
    for (const VectorAccess& vector : vectors_) {
      const Types types(width * vector.fields, vector.type);
      elements.push_back(vector.is_stored ? Values(types.size()) : b.call(Op::LoadVector, 0, place_of(vector), types));
    }
    Node* first = b.on_axis(Op::LaunchIndex, module_.rank() - 1);
    for (int lane = 0; lane < width; ++lane) {
      const auto element = [&](VectorField at) -> Node*& {
        return elements[at.vector][lane * vectors_[at.vector].fields + at.field];
      };
      FieldBinder single(module_, b, b.add(first, b.i64(lane)), fields_, element, vectors_);
      if (width > 1) single.announce_index();
      accumulator = single.write(accumulator);
    }
    for (std::size_t i = 0; i < vectors_.size(); ++i) {
      if (!vectors_[i].is_stored) continue;
      Values operands = place_of(vectors_[i]);
      operands.insert(operands.end(), elements[i].begin(), elements[i].end());
      b.emit(Op::StoreVector, Type::Void, operands);
    }
    return accumulator;
  }

  Node* apply(int width) {
    if (vectors_.empty() || stores_have_holes() || !keeps_order()) return nullptr;
    Node* condition = guard_.boolean(true);
    for (const VectorAccess& vector : vectors_) condition = guard_.both(condition, is_aligned(vector, width));
    if (condition->is(0)) return nullptr;
    const auto write = [&](Builder& b, Values accumulator) { return write_block(b, std::move(accumulator), width); };
    if (width > 1) {
      coarsen(module_, {module_.rank() - 1, width}, write);
    } else {
      Function entry = module_.entry().blank();
      Builder b(entry);
      b.exit(&entry.body(), write(b, entry.body().parameters));
      remove_dead_code(entry);
      module_.entry() = std::move(entry);
    }
    return condition;
  }

  Module& module_;
  const VectorLimits& limits_;
  bool disjoint_;
  Builder& guard_;
  AlignmentCondition alignment_;
  std::vector<const Node*> accesses_;  ///< The entry's, in order.
  std::set<const Node*> movable_;
  std::vector<VectorAccess> vectors_;
  VectorFields fields_;
};

}  // namespace

Node* vectorise_accesses(Module& module, const VectorLimits& limits, bool disjoint, bool fast_math, Builder& guard) {
  Invariants invariants(module, module.entry(), guard, fast_math);
  if (Node* condition = AccessVectoriser(module, limits, disjoint, invariants).across_indices()) return condition;
  return module.is_reduction() ? nullptr : AccessVectoriser(module, limits, disjoint, invariants).within_index();
}

}  // namespace kc::transforms
