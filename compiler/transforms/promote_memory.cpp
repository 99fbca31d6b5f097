#include <algorithm>
#include <set>

#include "compiler/analysis/constant_range.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// A scalar at a constant place in a private object.
struct Slot {
  const Node* object;
  Type type;
};

/// Decides which accesses go to slots.
class SlotFinder {
 public:
  explicit SlotFinder(const Function& function) : slot_of(function, -1), slots_in(function), escapes_(function) {
    walk(function.region(), [&](const Node& node) { note_uses(node); });
    for (const Node* object : holding_themselves_) escapes_[object] |= giving_pointers_.contains(object);
    for (auto& [key, accesses] : accesses_)
      if (!escapes_[accesses[0]->operand(0)]) find_slots(accesses);
  }

  std::vector<Slot> slots;
  NodeMap<int> slot_of;
  NodeMap<std::vector<int>> slots_in;

 private:
  void note_uses(const Node& node) {
    if (node.op == Op::Eq || node.op == Op::Ne || node.op == Op::Bitcast) return;  // No access can come of these.
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node* object = node.operand(i);
      if (object->op != Op::Private) continue;
      if (node.is_load_or_store() && i == 0) {
        accesses_[{object->id, node.immediate}].push_back(&node);
        if (node.type == Type::Ptr) giving_pointers_.insert(object);
      } else if (node.op == Op::Store && node.operand(0) == object) {
        holding_themselves_.insert(object);
      } else {
        escapes_[object] = true;
      }
    }
  }

  static bool same_place(const Node& a, const Node& b) {
    const Type x = a.accessed_type(), y = b.accessed_type();
    const bool convertible = width_of(x) == width_of(y) && x != Type::Ptr && y != Type::Ptr;
    return a.operand(1) == b.operand(1) && a.operand(1)->is_constant() && (x == y || convertible);
  }

  /// Each run of accesses that overlap is a slot if all are to one place.
  void find_slots(const std::vector<const Node*>& accesses) {
    std::vector<std::pair<Interval, const Node*>> sorted;
    sorted.reserve(accesses.size());
    for (const Node* access : accesses) sorted.emplace_back(touched_bytes(*access), access);
    std::ranges::sort(sorted, {}, [](const auto& entry) { return entry.first.low; });
    for (std::size_t begin = 0, end = 0; begin < sorted.size(); begin = end) {
      const Node& first = *sorted[begin].second;
      bool uniform = true;
      for (std::int64_t high = INT64_MIN; end < sorted.size() && (end == begin || sorted[end].first.low <= high);
           ++end) {
        high = std::max(high, sorted[end].first.high);
        uniform = uniform && same_place(first, *sorted[end].second);
      }
      if (!uniform) continue;
      const auto slot = static_cast<int>(slots.size());
      slots.push_back({first.operand(0), first.accessed_type()});
      slots_in[first.operand(0)].push_back(slot);
      for (std::size_t i = begin; i < end; ++i) slot_of[sorted[i].second] = slot;
    }
  }

  NodeMap<bool> escapes_;
  std::set<const Node*> holding_themselves_, giving_pointers_;  ///< An object escapes if it does both.
  std::map<std::pair<unsigned, std::uint64_t>, std::vector<const Node*>> accesses_;  ///< By object and pointer part.
};

class MemoryPromoter {
 public:
  MemoryPromoter(Function& function, const SlotFinder& found)
      : function_(function), found_(found), carried_(function), replacement_(function), current_(found.slots.size()) {
    find_carried(function.body());
    promote(function.region(), function.body());
  }

 private:
  /// A construct carries the slots that it stores to and does not declare.
  void find_carried(const Node& construct) {
    std::set<int>& stored = carried_[&construct];
    for (const Region& region : construct.regions) {
      for (const Node* node : region) {
        if (node->op == Op::Store && found_.slot_of[node] >= 0) stored.insert(found_.slot_of[node]);
        if (node->regions.empty()) continue;
        find_carried(*node);
        stored.insert(carried_[node].begin(), carried_[node].end());
      }
      for (const Node* node : region)
        for (const int slot : found_.slots_in[node]) stored.erase(slot);
    }
  }

  Node* named(Node* value, int slot) const {
    const Node* object = found_.slots[slot].object;
    if (value->kind() != Kind::Leaf && value->name.empty() && found_.slots_in[object].size() == 1)
      value->name = object->name;
    return value;
  }

  Node* converted(Node* value, Type type, Region& out) {
    return value->type == type ? value : out.emplace_back(function_.create(Op::Bitcast, type, {value}));
  }

  void pass_on(Node& node, const Node& construct) {
    for (const int slot : carried_[&construct]) node.operands.push_back(current_[slot]);
  }

  void promote_construct(Node& construct) {
    const std::set<int>& carried = carried_[&construct];
    if (construct.op == Op::Loop) {
      pass_on(construct, construct);
      for (const int slot : carried)
        current_[slot] = named(function_.add_parameter(construct, found_.slots[slot].type), slot);
    }
    std::vector<std::pair<int, Node*>> on_entry;
    on_entry.reserve(carried.size());
    for (const int slot : carried) on_entry.emplace_back(slot, current_[slot]);
    for (Region& region : construct.regions) {
      for (const auto& [slot, value] : on_entry) current_[slot] = value;
      promote(region, construct);
    }
    for (const int slot : carried)
      current_[slot] = named(function_.add_result(construct, found_.slots[slot].type), slot);
  }

  void promote(Region& region, const Node& construct) {
    Region out;
    for (Node* node : region) {
      for (Node*& operand : node->operands)
        if (replacement_[operand]) operand = replacement_[operand];
      if (const int slot = found_.slot_of[node]; slot >= 0) {
        if (node->op == Op::Load) {
          replacement_[node] = converted(current_[slot], node->type, out);
        } else {
          current_[slot] = named(converted(node->operand(2), found_.slots[slot].type, out), slot);
        }
        continue;
      }
      for (const int slot : found_.slots_in[node])
        current_[slot] = function_.leaf(Op::Undefined, found_.slots[slot].type);
      if (node->op == Op::Exit) pass_on(*node, *node->owner);
      if (node->op == Op::Next) pass_on(*node, construct);
      if (node->kind() == Kind::Construct) promote_construct(*node);
      out.push_back(node);
    }
    region = std::move(out);
  }

  Function& function_;
  const SlotFinder& found_;
  NodeMap<std::set<int>> carried_;
  NodeMap<Node*> replacement_;
  Values current_;
};

}  // namespace

bool promote_memory(Function& function) {
  const SlotFinder found(function);
  if (found.slots.empty()) return false;
  const MemoryPromoter promoter(function, found);
  return true;
}

}  // namespace kc::transforms
