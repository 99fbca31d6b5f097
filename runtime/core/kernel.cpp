#include "runtime/core/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/analysis/settings.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/program_image.hpp"

namespace kc::runtime {

using Limits = schedule::CpuThresholds;

Kernel::Kernel(std::string_view text, const std::vector<PrebuiltCode>* prebuilt)
    : module_(ir::parse(text)),
      digest_(digest_of(text)),
      prebuilt_(prebuilt),
      uses_(analysis::argument_uses(module_)),
      array_count_(std::ranges::count(module_.arguments, ir::Role::Buffer, &ir::Argument::role)) {
  const analysis::Settings settings = analysis::find_settings(module_);
  fewest_to_bind_ = Limits::large_launch >> 3 * std::min(settings.loop_depth, 3);
  loop_bounds_ = settings.loop_bounds;
  for (std::size_t i = 0; i < module_.arguments.size(); ++i) {
    const ir::Role role = module_.arguments[i].role;
    if (role == ir::Role::Constant || role == ir::Role::Stride || std::ranges::binary_search(settings.arguments, i))
      baked_.push_back({i, role});
  }
  for (const ir::Node* node : module_.entry().region())
    if (node->op == ir::Op::GroupShape)
      std::ranges::copy_if(node->operands, std::back_inserter(group_extents_), [](const ir::Node* extent) {
        return extent->is_constant() || extent->op == ir::Op::Argument;
      });
}

Kernel::Kernel(std::string_view text, const std::function<const void*(const std::string&)>& find_variable)
    : Kernel(text) {
  for (const ir::HostObject& object : module_.objects) {
    const bool is_variable = object.path == ir::HostObject::Path::Global;
    variables_.push_back(is_variable ? static_cast<const std::byte*>(find_variable(object.symbol)) : nullptr);
    if (is_variable && !variables_.back())
      throw CompileError(fmt::format("{} reads the variable '{}', which is not in this program",
                                     describe_kernel(module_.name, module_), demangle(object.symbol)));
  }
}

// A value that is bound once is always bound, and one that is not never is, so a repeated launch gets the same code.
inline std::optional<ir::Bits> Kernel::key_of(Baked& baked, ir::Bits value, bool binds_small) {
  const bool is_stride = baked.role == ir::Role::Stride;
  if (baked.role == ir::Role::Constant || (is_stride && value == 1)) return value;
  if (!binds_small || value > ir::Bits(is_stride ? Limits::largest_stride : Limits::largest_bound)) return std::nullopt;
  if (std::ranges::count(baked.small_values, value)) return value;
  if (baked.small_values.size() == Limits::most_bound_values) return std::nullopt;
  return baked.small_values.emplace_back(value);
}

// A loop is taken to have 8 trips, or as many as the greatest argument that bounds one.
inline bool Kernel::is_large(const Launch& launch) const {
  return launch.count >= fewest_to_bind_ || std::ranges::any_of(loop_bounds_, [&](std::size_t argument) {
           const Index trips = ir::as_signed(module_.arguments[argument].type, launch.slots[argument]);
           return launch.count * std::clamp<Index>(trips, 0, Limits::large_launch) >= 8 * fewest_to_bind_;
         });
}

std::shared_ptr<Kernel::Entry> Kernel::entry_for(const Request& request, const Launch& launch) {
  const bool binds_small = request.device->kind() == DeviceKind::Cpu && is_large(launch);
  const auto key = [&](Baked& baked) { return key_of(baked, launch.slots[baked.argument], binds_small); };
  const auto fits = [&](const std::shared_ptr<Entry>& entry) {
    if (entry->request != request) return false;
    for (std::size_t i = 0; i < baked_.size(); ++i)
      if (key(baked_[i]) != entry->key[i]) return false;
    return true;
  };
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find_if(entries_, fits); found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return *found;
  }
  auto entry = std::make_shared<Entry>();
  entry->request = request;
  std::ranges::transform(baked_, std::back_inserter(entry->key), key);
  if (!has_warned_) count_values(*entry, launch.name);
  if (entries_.size() == max_specialisations) entries_.pop_back();
  return entries_.emplace_front(std::move(entry));
}

void Kernel::count_values(const Entry& entry, std::string_view name) {
  std::vector<std::string_view> culprits;
  for (std::size_t i = 0; i < baked_.size(); ++i) {
    const ir::Argument& argument = module_.arguments[baked_[i].argument];
    if (argument.role != ir::Role::Constant) continue;
    values_[i].insert(*entry.key[i]);
    if (values_[i].size() == many_values) culprits.push_back(argument.name);
  }
  if (culprits.empty()) return;
  say(fmt::format(
      "warning: the Const '{}' has caused {} specialisations of {}; a value that keeps changing is cheaper as a "
      "plain variable",
      fmt::join(culprits, "' or '"), many_values, describe_kernel(name, module_)));
  has_warned_ = true;
  values_.clear();
}

Assumptions Kernel::assumptions_of(const Entry& entry) const {
  const Request& request = entry.request;
  Assumptions assumptions{.bindings = {.arguments = {}, .unchecked = request.unchecked},
                          .fast_math = request.fast_math,
                          .disjoint = request.disjoint,
                          .shape_class = request.shape_class};
  request.device->bind(assumptions.bindings);
  assumptions.bindings.arguments.resize(module_.arguments.size());
  for (std::size_t i = 0; i < baked_.size(); ++i) assumptions.bindings.arguments[baked_[i].argument] = entry.key[i];
  return assumptions;
}

std::shared_ptr<Executable> Kernel::executable_for(const Request& request, const Launch& launch) {
  std::shared_ptr<Entry> entry = entry_for(request, launch);
  if (!entry->ready.load(std::memory_order_acquire)) {
    const std::lock_guard lock(entry->compiling);
    if (!entry->executable)
      entry->executable = request.device->compile(std::make_shared<Specialisation>(
          module_, digest_, assumptions_of(*entry), std::string(launch.name), prebuilt_));
    entry->ready.store(true, std::memory_order_release);
  }
  Executable* executable = entry->executable.get();
  return {std::move(entry), executable};
}

}  // namespace kc::runtime
