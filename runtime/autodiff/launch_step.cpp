#include "runtime/autodiff/launch_step.hpp"

#include <fmt/core.h>

#include <cstring>

#include "runtime/system/log.hpp"

namespace kc::runtime {
namespace {

using autodiff::Footprint;
using autodiff::Pass;

/// A GPU takes the size of a view for a bound on its offsets, so a larger one is always kept whole.
constexpr Index largest_narrowed_view = Index{1} << 30;

constexpr Index largest_log = Index{64} << 20;

/// Each is a copy of the kernel's code.
constexpr std::size_t most_shifts = 32;

bool writes(const Footprint& print) {
  return print.access->op != ir::Op::Load && print.access->op != ir::Op::AtomicLoad;
}

}  // namespace

LaunchStep::LaunchStep(Tape& tape, Differentiable& kernel, const Kernel::Request& request, const Launch& launch)
    : kernel_(kernel),
      request_(request),
      name_(launch.name),
      shape_(launch.shape.begin(), launch.shape.end()),
      slots_(launch.slots.begin(), launch.slots.end()),
      activities_(slots_.size()) {
  const ir::Module& primal = *kernel.primal();
  const AllFootprints footprints = autodiff::find_footprints(primal, slots_, shape_);
  find_bytes(launch, footprints);
  is_valid =
      std::ranges::none_of(arrays_, [&](const Array& array) { return array.slot == kernel.total && !array.is_alone; });
  if (!is_valid) return;
  const Differentiable::Analysis& analysis = spread(tape, launch);
  if (!matters() || !tape.keeps_steps()) return;
  make_plan(footprints, analysis);
  keep_versions(tape, launch, analysis.needs);
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    if (primal.arguments[slot].role != ir::Role::Table) continue;
    const std::size_t size = primal.arguments[slot].size;
    void* copy = tables_.emplace_back(size / sizeof(std::max_align_t) + 1).data();
    slots_[slot] = std::bit_cast<ir::Bits>(std::memcpy(copy, std::bit_cast<const void*>(slots_[slot]), size));
  }
}

void LaunchStep::find_bytes(const Launch& launch, const AllFootprints& footprints) {
  for (std::size_t slot = 0; slot < activities_.size(); ++slot) activities_[slot].group = slot;
  for (const ArrayArgument& given : launch.arrays) {
    Array& array = arrays_.emplace_back(Array{given.slot, given.offset});
    for (const Footprint& print : footprints[given.slot]) {
      Bytes bytes{given.begin, given.end};
      if (given.bytes() <= largest_narrowed_view)
        bytes = {std::max(bytes.begin, given.offset + print.bytes.low),
                 std::min(bytes.end, given.offset + print.bytes.high + 1)};
      Bytes& all = writes(print) ? array.written : array.read;
      if (bytes.begin < bytes.end) all = hull(all, bytes);
      if (bytes.begin < bytes.end && print.access->op != ir::Op::Store) array.read = hull(array.read, bytes);
    }
    const bool is_whole = given.buffer && array.written.size() == given.buffer->size && array.read.size() == 0;
    array.is_filled = is_whole && autodiff::is_stored_once(footprints[given.slot]) &&
                      autodiff::count_stored(footprints[given.slot]) == array.written.end;
  }
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (launch.arrays[i].buffer != launch.arrays[j].buffer || !overlap(arrays_[i].used(), arrays_[j].used()))
        continue;
      arrays_[i].is_alone = arrays_[j].is_alone = arrays_[i].is_filled = arrays_[j].is_filled = false;
      const std::size_t old = activities_[arrays_[i].slot].group, joined = activities_[arrays_[j].slot].group;
      for (autodiff::ArrayActivity& each : activities_) each.group = each.group == old ? joined : each.group;
    }
  }
}

// What one view gets, another on the same bytes may read, so this goes on until nothing changes.
const Differentiable::Analysis& LaunchStep::spread(Tape& tape, const Launch& launch) {
  const ir::Module& primal = *kernel_.primal();
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    Array& array = arrays_[i];
    array.tracked = tape.find(launch.arrays[i].buffer);
    array.is_first = array.written.size() > 0 && (!array.tracked || !array.tracked->varied.any());
    array.is_fresh = !array.tracked || !overlap(array.tracked->varied.bytes, array.written);
  }
  while (true) {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      Array& array = arrays_[i];
      autodiff::ArrayActivity& activity = activities_[array.slot];
      array.tracked = tape.find(launch.arrays[i].buffer);
      activity.is_useful = array.written.size() > 0;
      activity.is_detached = launch.arrays[i].is_detached;
      const bool is_varied =
          array.tracked && overlap(array.tracked->varied.bytes, activity.is_detached ? array.written : array.used());
      const Index size = primal.arguments[array.slot].size;
      activity.floats = is_varied ? array.tracked->varied.floats.view(array.offset, size) : autodiff::FloatBytes(size);
    }
    const Differentiable::Analysis& analysis = kernel_.analyse(activities_);
    bool spreads = false;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      Array& array = arrays_[i];
      const autodiff::Activity::Object* object = analysis.arrays[array.slot];
      if (array.written.size() == 0 || !object || object->is_detached || !object->floats.any() ||
          !analysis.activity.object(object->root).gets_derivative)
        continue;
      if (tape.is_foreign(*launch.arrays[i].buffer))
        throw Error(
            fmt::format("{} writes a value that has a derivative to {}, which is host memory, where it would be lost: "
                        "use a kc::Array of its own",
                        describe_kernel(name_, primal), describe_argument(primal.arguments[array.slot])));
      Tracked& tracked = *(array.tracked = tape.track(*launch.arrays[i].buffer));
      const Bytes before = std::exchange(tracked.varied.bytes, hull(tracked.varied.bytes, array.written));
      const bool has_grown =
          tracked.varied.floats.add_view(object->floats, array.offset) || before.size() != tracked.varied.bytes.size();
      spreads |= has_grown && !array.is_alone;
      tracked.scale = object->floats.is_wide() ? 2 : tracked.scale;
      tracked.writer = &primal;
    }
    if (!spreads) return analysis;
  }
}

bool LaunchStep::matters() const {
  return std::ranges::any_of(
      arrays_, [](const Array& array) { return array.tracked && overlap(array.tracked->varied.bytes, array.written); });
}

void LaunchStep::make_plan(const AllFootprints& footprints, const Differentiable::Analysis& analysis) {
  plan_.arrays.resize(slots_.size());
  plan_.is_for_cpu = request_.device->kind() == DeviceKind::Cpu;
  const auto has_floats = [&](const Array& array) {
    return analysis.arrays[array.slot] && analysis.arrays[array.slot]->floats.any();
  };
  // A gather runs before the main pass, and so reads each shadow as the later steps have left it.
  bool can_gather = !kernel_.primal()->has_groups() && !analysis.needs.replays;
  for (const Array& array : arrays_) {
    if (!has_floats(array)) continue;
    autodiff::AdjointPlan::Array& plan = plan_.arrays[array.slot];
    plan.is_shared = !array.is_alone || autodiff::threads_meet(footprints[array.slot]);
    if (array.written.size() == 0) continue;
    const bool is_total = array.slot == kernel_.total,
               is_once = is_total || (array.is_alone && autodiff::is_stored_once(footprints[array.slot]));
    plan.is_cleared = !is_total && !(is_once && array.is_fresh);
    can_gather &= is_once;
  }
  for (const Array& array : arrays_) {
    if (!can_gather || !has_floats(array) || !plan_.arrays[array.slot].is_shared || !array.is_alone ||
        overlap(array.read, array.written))
      continue;
    std::vector<Footprint> loads;
    std::ranges::remove_copy_if(footprints[array.slot], std::back_inserter(loads), writes);
    auto shifts = loads.empty() ? std::nullopt : autodiff::find_shifts(loads);
    if (!shifts) continue;
    shifts->insert(plan_.shifts.begin(), plan_.shifts.end());
    std::set<autodiff::Shift> distinct;
    for (const auto& [id, shift] : *shifts) distinct.insert(shift);
    if (distinct.size() > most_shifts) continue;
    plan_.shifts = std::move(*shifts);
    plan_.arrays[array.slot].is_gathered = true;
    plan_.arrays[array.slot].is_shared = false;  // Its stores, if any, are known not to meet.
  }
}

void LaunchStep::keep_versions(Tape& tape, const Launch& launch, const autodiff::ArrayNeeds& needs) {
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    Array& array = arrays_[i];
    if (!needs.is_read[array.slot]) continue;
    Bytes bytes = array.read;
    for (const Array& other : arrays_) {
      if (!needs.replays || activities_[other.slot].group != activities_[array.slot].group) continue;
      bytes = hull(bytes, other.used());
      if (other.version) array.version = other.version;
    }
    if (!array.version && bytes.size() > 0) array.version = tape.keep_version(*launch.arrays[i].buffer, bytes);
  }
}

void LaunchStep::reverse(Tape& /*tape*/) {
  bool is_useful = false;
  for (const Array& array : arrays_) {
    is_useful |= activities_[array.slot].is_useful =
        array.written.size() > 0 && array.tracked && array.tracked->shadow.storage();
    if (array.tracked) plan_.arrays[array.slot].scale = array.tracked->scale;
  }
  if (!is_useful) return;
  const Differentiable::Analysis& analysis = kernel_.analyse(activities_);
  if (!plan_.shifts.empty()) {
    std::vector<Index> widened = shape_;
    for (int axis = 0; axis < std::ssize(shape_); ++axis)
      widened[axis] += plan_.reach(axis).high - plan_.reach(axis).low;
    run(kernel_.adjoint(analysis, plan_, Pass::Gather), widened);
  }
  const Differentiable::AdjointKernel& adjoint = kernel_.adjoint(analysis, plan_, Pass::Main);
  adjoint.form.has_log ? run_with_log(analysis, adjoint) : run(adjoint, shape_);
  for (const Array& array : arrays_) {
    if (!array.tracked || !array.tracked->shadow.storage()) continue;
    const Index scale = array.tracked->scale;
    if (array.is_first) {
      array.tracked->shadow = {};
    } else if (array.slot == kernel_.total && !array.is_fresh) {
      clear_bytes(array.tracked->open_shadow(), {array.written.begin * scale, array.written.end * scale});
    }
  }
}

void LaunchStep::run_with_log(const Differentiable::Analysis& analysis, const Differentiable::AdjointKernel& adjoint) {
  const detail::Handle count = new_bytes(sizeof(Index), true);
  run(kernel_.adjoint(analysis, plan_, Pass::Count), shape_, &buffer_of(count));
  const Index each = std::max<Index>(count.element<const Index>(0, 0, 0), 8),
              each_group = each * kernel_.primal()->group_size();
  const Index all = std::accumulate(shape_.begin(), shape_.end(), Index{1}, std::multiplies());
  std::vector<Index> part(shape_.size(), 1);
  part[0] = std::clamp<Index>(largest_log / each_group, 1, all);
  const detail::Handle log = new_bytes(part[0] * each_group, false);
  run(adjoint, part, &buffer_of(log), each);
}

// With a `log_size`, `shape` is that of one part, and it launches them all.
void LaunchStep::run(const Differentiable::AdjointKernel& adjoint, std::vector<Index> shape, Buffer* log,
                     Index log_size) {
  const autodiff::Adjoint& form = adjoint.form;
  if (!form.has_effect) return;
  const std::vector<analysis::Use>& uses = adjoint.kernel->uses();
  std::vector<ArrayArgument> arrays;
  const auto pass = [&](std::size_t slot, Buffer* buffer, Index offset, Bytes bytes) {
    arrays.push_back(
        {{slot, buffer ? offset : 0, buffer ? bytes.begin : 0, buffer ? bytes.end : 0, uses[slot]}, buffer, false});
  };
  std::map<const Version*, Version> copies;
  for (const Array& array : arrays_)
    if (array.version && uses[array.slot].writes && !copies.contains(array.version.get()))
      copies[array.version.get()] = array.version->copy();
  for (const Array& array : arrays_) {
    const auto copy = copies.find(array.version.get());
    const Version* version = copy != copies.end()     ? &copy->second
                             : uses[array.slot].reads ? array.version.get()
                                                      : nullptr;
    if (version) {
      pass(array.slot, &buffer_of(version->memory), array.offset + version->shift,
           {version->bytes.begin + version->shift, version->bytes.end + version->shift});
    } else {
      pass(array.slot, nullptr, 0, {});
    }
  }
  for (const Array& array : arrays_) {
    const std::size_t slot = form.shadows[array.slot];
    const bool is_used = (uses[slot].reads || uses[slot].writes) && array.tracked && array.used().size() > 0;
    const Index scale = plan_.arrays[array.slot].scale;
    pass(slot, is_used ? &array.tracked->open_shadow() : nullptr, array.offset * scale,
         {array.used().begin * scale, array.used().end * scale});
  }
  pass(form.log, log, 0, log ? whole_of(*log) : Bytes{});

  const std::string name = name_ + " (derivative)";
  const Options options{request_.fast_math, request_.unchecked, name, kc::Device(*request_.device), {}};
  const Index all = log_size ? std::accumulate(shape_.begin(), shape_.end(), Index{1}, std::multiplies()) : shape[0];
  for (Index first = 0; first < all; first += shape[0]) {
    std::vector<ir::Bits> slots = slots_;
    slots.resize(uses.size());
    std::ranges::copy(shape_, &slots[form.extents]);
    slots[form.first] = first;
    slots[form.log_size] = log_size;
    shape[0] = std::min(shape[0], all - first);
    launch(*adjoint.kernel, slots, arrays, shape.data(), nullptr, options);
  }
}

}  // namespace kc::runtime
