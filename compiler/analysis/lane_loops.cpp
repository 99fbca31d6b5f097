#include "compiler/analysis/lane_loops.hpp"

#include <set>

#include "compiler/analysis/provenance.hpp"

namespace kc::analysis {
namespace {

using namespace ir;
using enum Op;
using NodeSet = std::set<const Node*>;
using Dependants = std::map<const Node*, NodeSet>;

/// If the node uses `found` as operand `i`, adds the value that follows from that: its own, or a branch's result.
/// Returns whether the use has any other effect.
bool escapes_through(const Node& node, std::size_t i, NodeSet& found) {
  if (!found.contains(node.operand(i))) return false;
  if (node.kind() != Kind::Pure && (node.op != Exit || node.owner->op == Loop)) return true;
  found.insert(node.op == Exit ? node.owner->results[i] : &node);
  return false;
}

/// The parameter, and the values in its loop that follow from it. Nothing if one of them has any other effect.
std::optional<NodeSet> dependants_of(const Node& parameter, const Node& final_exit) {
  const Node& loop = *parameter.owner;
  NodeSet found{&parameter};
  const bool escapes = contains(loop.regions[0], [&](const Node& node) {
    for (std::size_t i = 0; i < node.operands.size() && &node != &final_exit && &node != next_of(loop); ++i)
      if (escapes_through(node, i, found)) return true;
    return node.op == Math && found.contains(&node);
  });
  return escapes ? std::nullopt : std::optional(found);
}

/// FMin or FMax, if `next` is `x` where that is strictly beyond the parameter. Such an update ignores NaNs.
std::optional<Op> extreme_of(const Node& parameter, const Node& next) {
  if (next.op != Select || next.operand(0)->op != Lt || next.operand(2) != &parameter) return std::nullopt;
  const Values& compared = next.operand(0)->operands;
  if (compared[0] == next.operand(1) && compared[1] == &parameter) return FMin;
  return compared[1] == next.operand(1) && compared[0] == &parameter ? std::optional(FMax) : std::nullopt;
}

/// The one associative operation by which the loop changes the parameter, on any path.
std::optional<Op> reduction_of(const Node& parameter, const NodeSet& dependants) {
  const Node& loop = *parameter.owner;
  const Node* next = next_of(loop);
  for (std::size_t i = 0; i < next->operands.size(); ++i)
    if (dependants.contains(next->operand(i)) != (i == index_in_owner(parameter))) return std::nullopt;
  if (const auto extreme = extreme_of(parameter, *next_value(parameter)))
    return dependants.size() == 3 ? extreme : std::nullopt;

  std::set<Op> operations;
  const bool is_other = contains(loop.regions[0], [&](const Node& node) {
    const auto depends = [&](std::size_t i) { return dependants.contains(node.operand(i)); };
    for (std::size_t i = 0; node.op == Exit && i < node.operands.size(); ++i)
      if (dependants.contains(node.owner->results[i]) && !depends(i)) return true;
    if (!dependants.contains(&node)) return false;
    if (node.op == Select) return depends(0) || !depends(1) || !depends(2);
    operations.insert(node.op == Sub || node.op == Fma ? Add : node.op);
    if (node.op == Fma) return depends(0) || depends(1);
    return node.operands.size() != 2 || (depends(1) && (depends(0) || node.op == Sub));
  });
  constexpr std::array associative{Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FMin, FMax};
  if (is_other || operations.size() != 1 || !std::ranges::count(associative, *operations.begin())) return std::nullopt;
  return *operations.begin();
}

/// For `n += c`, `if (c) ++n`, `m |= c << k` and `if (c) m |= 1 << k`.
std::optional<LaneLoop::MaskTotal> mask_total_of(const Node& total) {
  const Node& loop = *total.owner;
  const Node *update = next_value(total), *condition = nullptr, *place = nullptr;
  if (update->op == Select && update->operand(2) == &total) {
    condition = update->operand(0);
    update = update->operand(1);
  }
  if ((update->op != Add && update->op != Or) || std::ranges::count(update->operands, &total) != 1) return std::nullopt;
  const Node* bit = update->operand(update->operand(0) == &total);
  if (update->op == Or) {
    if (bit->op != Shl) return std::nullopt;
    place = bit->operand(1);
    if (place->op == ZExt || place->op == SExt || place->op == Trunc) place = place->operand(0);
    if (place->owner != &loop || !constant_step(*place) || !constant_step(*place)->is(1)) return std::nullopt;
    bit = bit->operand(0);
  }
  // A count is no slower in the lanes, unless they are wider than what it tests.
  const auto is_narrower = [&](const Node& node) {
    return node.op == Load && size_of(node.type) < size_of(total.type);
  };
  if (!place && !contains(loop.regions[0], is_narrower)) return std::nullopt;
  if (condition ? !bit->is(1) : bit->op != ZExt || bit->operand(0)->type != Type::I1) return std::nullopt;
  return LaneLoop::MaskTotal{condition ? condition : bit->operand(0), place};
}

/// Moves serial parameters into choices, if nothing else in the loop reads them, and they read nothing serial.
void find_choices(LaneLoop& lanes, const Node& loop, const Dependants& carried) {
  const Values candidates = lanes.serial_parameters;
  const auto is_carried = [&](const Node* value) {
    return std::ranges::any_of(carried, [&](const auto& entry) { return entry.second.contains(value); });
  };
  for (const Node* parameter : candidates) {
    std::optional<Choice> choice = Choice::of(*parameter, candidates);
    if (!choice || !std::ranges::count(lanes.serial_parameters, parameter) ||
        std::ranges::any_of(choice->inputs, is_carried))
      continue;
    const auto is_own = [&](const Node* node) { return choice->nodes.contains(node); };
    const auto leaks = [&](const Node* other) {
      return is_own(other) ? !std::ranges::all_of(carried.at(other), is_own) : is_own(next_value(*other));
    };
    if (std::ranges::any_of(loop.parameters, leaks)) continue;
    std::erase_if(lanes.serial_parameters, is_own);
    lanes.choices.push_back(std::move(*choice));
  }
}

/// The result in which a loop gives one of its parameters, if there is just one.
const Node* result_for(const Node& parameter, const Node& exit) {
  if (std::ranges::count(exit.operands, &parameter) != 1) return nullptr;
  return exit.owner->results[std::ranges::find(exit.operands, &parameter) - exit.operands.begin()];
}

/// The parameter of `outer` that does nothing but start `parameter` of an inner loop, and take that loop's `result`.
const Node* carrier_of(const Node& parameter, const Node& result, const Node& outer) {
  const Node* carrier = start_value(parameter);
  if (carrier->op != Parameter || carrier->owner != &outer) return nullptr;
  std::ptrdiff_t uses = 0;
  walk(outer.regions[0], [&](const Node& node) {
    uses += std::ranges::count(node.operands, carrier) + std::ranges::count(node.operands, &result);
  });
  constexpr std::ptrdiff_t start_next_and_exit = 3;
  return uses == start_next_and_exit && next_value(*carrier) == &result ? carrier : nullptr;
}

void find_running_sums(const Region& region, LaneLoops& loops, Values& around) {
  for (Node* node : region) {
    const auto found = loops.find(node);
    if (found == loops.end()) {
      around.push_back(node);
      for (const Region& inner : node->regions) find_running_sums(inner, loops, around);
      around.pop_back();
      continue;
    }
    for (const auto& [total, operation] : found->second.reductions) {
      const Node *parameter = total, *result = result_for(*total, *found->second.counted.exit);
      for (auto outer = around.rbegin(); operation == Add && result && outer != around.rend(); ++outer) {
        const std::optional<CountedLoop> counted = CountedLoop::of(**outer);
        parameter = counted ? carrier_of(*parameter, *result, **outer) : nullptr;
        result = parameter ? result_for(*parameter, *counted->exit) : nullptr;
        if (result) found->second.running_sums[total] = result;
      }
    }
  }
}

}  // namespace

void find_running_sums(const Region& region, LaneLoops& loops) {
  Values around;
  find_running_sums(region, loops, around);
}

std::optional<LaneLoop> LaneLoop::of(const Node& loop, bool fast_math) {
  const std::optional<CountedLoop> counted = CountedLoop::of(loop);
  const auto is_obstacle = [](const Node& node) { return node.kind() == Kind::Effect || node.kind() == Kind::Object; };
  if (!counted || contains(loop.regions[0], is_obstacle)) return std::nullopt;
  LaneLoop found{*counted};
  Dependants carried;
  for (Node* parameter : loop.parameters) {
    if (constant_step(*parameter)) continue;
    const std::optional<NodeSet> dependants = dependants_of(*parameter, *counted->exit);
    const bool may_reorder = is_integer(parameter->type) || (fast_math && is_float(parameter->type));
    if (const auto operation = dependants && may_reorder ? reduction_of(*parameter, *dependants) : std::nullopt) {
      found.reductions[parameter] = *operation;
      if (const auto bits = mask_total_of(*parameter)) found.mask_totals[parameter] = *bits;
    } else if (auto induction = may_reorder ? Induction::of(*parameter) : std::nullopt) {
      found.inductions.emplace(parameter, std::move(*induction));
    } else if (std::optional<Delay> delay = Delay::of(*parameter, *counted)) {
      found.delays.emplace(parameter, std::move(*delay));
    } else if (dependants) {
      found.serial_parameters.push_back(parameter);
      carried[parameter] = *dependants;
    } else {
      return std::nullopt;
    }
  }
  find_choices(found, loop, carried);
  NodeSet serial;
  for (const Node* parameter : found.serial_parameters) serial.merge(carried[parameter]);
  std::ranges::copy_if(loop.regions[0], std::back_inserter(found.serial_nodes),
                       [&](const Node* node) { return serial.contains(node); });
  const auto reads_serial = [&](const Node* other) {
    return !serial.contains(other) && serial.contains(next_value(*other));
  };
  if (found.serial_nodes.size() + found.serial_parameters.size() != serial.size() ||
      std::ranges::any_of(loop.parameters, reads_serial))
    return std::nullopt;
  found.seldom_changes = std::ranges::all_of(found.serial_parameters, [&](const Node* parameter) {
    constexpr std::array keeping{Select, SMin, SMax, UMin, UMax, FMin, FMax};
    const Node* next = next_value(*parameter);
    const auto is_update = [&](const Node* value) { return value != parameter && serial.contains(value); };
    // As in `if (c) s += x`, where nothing says that c is rare.
    if (next->op == Select && !serial.contains(next->operand(0)) && std::ranges::any_of(next->operands, is_update))
      return false;
    return std::ranges::count(keeping, next->op) && std::ranges::count(next->operands, parameter);
  });
  return found;
}

Uniformity::Seeds trip_seeds(const Module& module, const LaneLoops& loops) {
  std::unordered_map<const Node*, Variation> given;
  walk(module, [&](const Node& node) {
    if (node.kind() == Kind::Write) given[&node] = Variation::uniform();
  });
  for (const auto& [loop, lanes] : loops) {
    walk(loop->regions[0], [&](const Node& node) { given.erase(&node); });
    given[lanes.counted.test->operand(0)] = Variation::uniform();
    for (const Node* result : loop->results) given[result] = Variation::uniform();
    for (const Node* parameter : loop->parameters) {
      const bool is_strided = lanes.inductions.contains(parameter) && is_integer(parameter->type);
      given[parameter] = constant_step(*parameter) ? Variation::linear(constant_step(*parameter)->integer())
                         : is_strided              ? Variation{Variation::Form::Strided}
                                                   : Variation::varying();
    }
  }
  return [given = std::move(given)](const Node& node) {
    const auto found = given.find(&node);
    return found == given.end() ? std::nullopt : std::optional(found->second);
  };
}

// The accesses to an object that is written must lie within a window that moves on by its own length on each trip.
bool has_independent_trips(const Node& loop, const Uniformity& uniformity, bool disjoint, bool writes_in_order) {
  std::map<const Node*, std::vector<const Node*>> accesses;
  walk(loop.regions[0], [&](const Node& node) {
    if (node.accesses_memory()) accesses[node.operand(0)].push_back(&node);
  });
  const auto is_known = [&](const auto& entry) {
    return entry.first->kind() == Kind::Object || entry.first->kind() == Kind::Leaf;
  };
  const auto is_argument = [](const auto& entry) { return entry.first->op == Op::Argument; };
  const auto is_inner = [&](const Node* value) {
    return contains(loop.regions[0], [&](const Node& node) {
      return node.op == Loop &&
             (value->owner == &node || contains(node.regions[0], [&](const Node& in) { return &in == value; }));
    });
  };
  for (const auto& [object, all] : accesses) {
    if (std::ranges::all_of(all, [](const Node* access) { return access->op == Load; })) continue;
    if (!std::ranges::all_of(accesses, is_known)) return false;
    if (object->op == Op::Argument && !disjoint && std::ranges::count_if(accesses, is_argument) > 1) return false;
    const Node* base = split_offset(*all[0]).base;
    std::int64_t low = INT64_MAX, high = INT64_MIN;
    for (const Node* access : all) {
      const SplitOffset place = split_offset(*access);
      if (place.base != base || (!access->is_load_or_store() && access->op != AtomicAdd)) return false;
      low = std::min(low, place.constant);
      high = std::max(high, place.constant + size_of(access->accessed_type()));
    }
    if (writes_in_order && all.size() == 1 && !is_inner(all[0])) continue;
    const Variation offset = base ? uniformity.of(base) : Variation::uniform();
    if (offset.form != Variation::Form::Linear || std::abs(offset.step) < high - low || is_inner(base)) return false;
  }
  return true;
}

bool must_repeat_after_fault(const Node& loop, const Aliasing& aliasing) {
  const Region& body = loop.regions[0];
  const auto is_check = [](const Node& node) { return can_fault(node.op); };
  const auto repeats_check = [&](const Node& node) { return node.op == Loop && is_or_contains(node, is_check); };
  if (count_nodes(body, is_check) < 2 && !contains(body, repeats_check)) return false;
  Values writes;  // Those that may come before a check.
  const auto last = std::ranges::find_if(body.rbegin(), body.rend(),
                                         [&](const Node* node) { return is_or_contains(*node, is_check); });
  walk(Region(body.begin(), last.base()), [&](Node& node) {
    if (node.kind() == Kind::Write) writes.push_back(&node);
  });
  NodeSet changed;
  return !contains(body, [&](const Node& node) {
    const auto overwrites = [&](const Node* write) {
      return write->operand(0) == node.operand(0) || aliasing.may_overlap(*write, node);
    };
    if (node.accesses_memory() && node.op != Store && std::ranges::any_of(writes, overwrites)) changed.insert(&node);
    const std::size_t steering = node.kind() == Kind::Write ? 2 : node.operands.size();  // A write's address.
    for (std::size_t i = 0; i < steering; ++i)
      if (escapes_through(node, i, changed)) return true;
    return false;
  });
}

}  // namespace kc::analysis
