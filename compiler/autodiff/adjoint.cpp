#include "compiler/autodiff/adjoint.hpp"

#include "compiler/autodiff/in_kernel.hpp"
#include "compiler/autodiff/prepare.hpp"
#include "compiler/autodiff/reverse.hpp"

namespace kc::autodiff {
namespace {

using namespace ir;
using enum Op;

class AdjointWriter {
 public:
  AdjointWriter(const Module& primal, const Activity& activity, const AdjointPlan& plan, Adjoint& adjoint)
      : primal_(primal),
        activity_(activity),
        plan_(plan),
        adjoint_(adjoint),
        b_(adjoint.module.entry()),
        slicer_(activity),
        code_(primal.entry().region()) {
    slicer_.to_reverse(code_);
  }

  void write(Pass pass, bool is_flat) {
    pass == Pass::Gather ? write_gather() : pass == Pass::Count ? write_count() : write_main(is_flat);
    b_.return_and_finish();
  }

 private:
  Node* argument(std::size_t number) {
    return b_.function().leaf(Op::Argument, adjoint_.module.arguments[number].type, number);
  }

  Shadow shadow_of(const Node& access) {
    const std::size_t number = access.operand(0)->immediate;
    const AdjointPlan::Array& array = plan_.arrays[number];
    return {argument(adjoint_.shadows[number]), array.scale, array.is_shared, !array.is_gathered, array.is_cleared};
  }

  void write_gather() {
    std::set<Shift> shifts;
    for (const auto& [id, shift] : plan_.shifts) shifts.insert(shift);
    for (const Shift& shift : shifts) {
      Reverse back(primal_.entry(), b_, activity_, slicer_);
      Node* is_inside = b_.boolean(true);
      for (int axis = 0; axis < primal_.rank(); ++axis) {
        const Interval reach = plan_.reach(axis);
        Node* index = back.indices.emplace_back(b_.add(b_.on_axis(LaunchIndex, axis), b_.i64(reach.low - shift[axis])));
        if (shift[axis] > reach.low) is_inside = b_.both(is_inside, b_.compare(SLe, b_.i64(0), index));
        if (shift[axis] < reach.high)
          is_inside = b_.both(is_inside, b_.compare(SLt, index, argument(adjoint_.extents + axis)));
      }
      back.array_shadow = [&](const Node& access) {
        const auto own = plan_.shifts.find(access.id);
        return Shadow{shadow_of(access).object, shadow_of(access).scale, false,
                      own != plan_.shifts.end() && own->second == shift, false};
      };
      b_.when(is_inside, [&] { back.reverse_all(code_); });
    }
  }

  void write_count() {
    UndoLog counter(b_, nullptr, b_.i64(0));
    Replay replay(primal_.entry(), b_, activity_, &counter);
    const Slice slice = slicer_.for_replayed_writes(code_);
    b_.block({}, [&](Node* label) {
      for (const Node* node : code_.first(code_.size() - 1)) replay.run(*node, slice, true, [&] { b_.exit(label); });
      b_.exit(label);
    });
    b_.emit(AtomicMax, Type::I64, {argument(adjoint_.log), b_.i64(0), counter.end()});
  }

  void write_main(bool is_flat) {
    Node* thread =
        b_.add(b_.mul(b_.on_axis(LaunchIndex, 0), b_.i64(primal_.group_size())), b_.position_in(primal_.group));
    UndoLog log(b_, argument(adjoint_.log), b_.mul(thread, argument(adjoint_.log_size)));
    Reverse back(primal_.entry(), b_, activity_, slicer_, &log);
    back.group = primal_.group;
    back.spare_bytes = plan_.is_for_cpu && primal_.group_size() == 1 ? 96 << 10 : 0;
    back.array_shadow = [&](const Node& access) { return shadow_of(access); };
    Node* rest = b_.add(b_.on_axis(LaunchIndex, 0), argument(adjoint_.first));
    back.indices.resize(is_flat ? primal_.rank() : 0);
    for (std::size_t axis = back.indices.size(); axis-- > 0;) {
      back.indices[axis] = axis > 0 ? b_.binary(URem, rest, argument(adjoint_.extents + axis)) : rest;
      rest = b_.binary(UDiv, rest, argument(adjoint_.extents + axis));
    }
    back.reverse_all(code_);
    adjoint_.has_log = log.is_used();
  }

  const Module& primal_;
  const Activity& activity_;
  const AdjointPlan& plan_;
  Adjoint& adjoint_;
  Builder b_;
  Slicer slicer_;
  Code code_;
};

}  // namespace

Module make_primal(const Module& source, const transforms::Bindings& bindings) {
  Module module = copy_of(source);
  transforms::bind_arguments(module, bindings);
  transforms::specialise_calls(module);
  differentiate(module, bindings.disjoint);
  transforms::settle_group(module);
  prepare(module);
  transforms::split_reduction(module);
  return module;
}

ArrayNeeds find_needs(const Module& primal, const Activity& activity) {
  Slicer slicer(activity);
  const Slice& slice = slicer.to_reverse(primal.entry().region());
  ArrayNeeds needs{std::vector<bool>(primal.arguments.size()), !slicer.replayed().empty()};
  for (const auto& [object, facts] : activity.objects())
    if (object->op == Op::Argument)
      needs.is_read[object->immediate] = needs.replays || slice.first_reads.contains(facts.root);
  return needs;
}

Interval AdjointPlan::reach(int axis) const {
  Interval all = no_bytes;
  for (const auto& [id, shift] : shifts) all = hull(all, {shift[axis], shift[axis]});
  return all;
}

std::size_t add_argument(Module& module, const std::string& name, Role role, std::int64_t element_size) {
  const bool is_array = role == Role::Buffer;
  module.arguments.push_back(
      {.name = name, .role = role, .type = is_array ? Type::Ptr : Type::I64, .size = element_size, .rank = is_array});
  return module.arguments.size() - 1;
}

Adjoint make_adjoint(const Module& primal, const Activity& activity, const AdjointPlan& plan, Pass pass) {
  Adjoint adjoint{primal.blank(), std::vector<std::size_t>(primal.arguments.size()), 0, 0, 0, 0};
  Module& module = adjoint.module;
  module.name = primal.name + "_adjoint";
  for (std::size_t i = 0; i < primal.arguments.size(); ++i)
    if (const ir::Argument& array = primal.arguments[i]; array.role == Role::Buffer)
      adjoint.shadows[i] = add_argument(module, "d_" + array.name, Role::Buffer, array.size * plan.arrays[i].scale);
  adjoint.extents = module.arguments.size();
  for (int axis = 0; axis < primal.rank(); ++axis) add_argument(module, "extent", Role::Extent);
  adjoint.first = add_argument(module, "first", Role::Scalar);
  adjoint.log_size = add_argument(module, "log_size", Role::Scalar);
  adjoint.log = add_argument(module, "log", Role::Buffer, 8);
  // Only writing it shows whether it needs a log, and so a flat shape.
  for (bool is_flat = false; module.functions.empty() || adjoint.has_log != is_flat;) {
    is_flat = adjoint.has_log;
    module.functions.clear();
    module.functions.emplace_back(module.name, Types{}, Types{});
    AdjointWriter(primal, activity, plan, adjoint).write(pass, is_flat);
  }
  if (adjoint.has_log || pass == Pass::Gather) std::ranges::fill(module.index_limits, INT64_MAX);
  module.entry() = copy_of(module.entry());
  tidy(module.entry());
  adjoint.has_effect = contains(
      module, [](const Node& node) { return node.kind() == Kind::Write && node.operand(0)->op == Op::Argument; });
  return adjoint;
}

}  // namespace kc::autodiff
