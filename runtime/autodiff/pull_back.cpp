// The way back through a tape.
#include "runtime/autodiff/float_copy.hpp"
#include "runtime/autodiff/tape.hpp"

namespace kc::runtime {
namespace {

using detail::Elements;
using detail::FloatFormat;

Elements in_shadow(Tracked& tracked, const Elements& view) {
  return {&tracked.open_shadow(),
          view.offset * tracked.scale,
          view.element_size * tracked.scale,
          view.rank,
          view.extents,
          view.strides};
}

/// Between a view and its part of a shadow. Only where that has wider floats do they need converting.
void transfer(const Elements& target, const Elements& source, const FloatFormat* formats, Device& device) {
  if (target.element_size == source.element_size) return detail::copy_elements(target, source);
  const bool to_shadow = target.element_size > source.element_size;
  FloatCopy copy;
  for (Index at = 0; at < std::min(target.element_size, source.element_size); ++at) {
    if (formats[at] == FloatFormat::None) continue;
    const FloatCopy::Float own{at, formats[at]}, wide{2 * at, std::max(formats[at], FloatFormat::Single)};
    copy.moves.emplace_back(to_shadow ? wide : own, to_shadow ? own : wide);
  }
  copy.for_each_launch(target, &source, [&](Kernel& kernel, const Launch& launch) {
    runtime::launch(kernel, launch.slots, launch.arrays, launch.shape.data(), nullptr, {.device = kc::Device(device)});
  });
}

}  // namespace

void Tape::keep() {
  is_kept_ = true;
  versions.copy_reachable();
}

void Tape::restore_at_end(Buffer& buffer) {
  if (!finals_.contains(buffer.serial))
    finals_[buffer.serial] = {share(buffer), versions.keep(buffer, whole_of(buffer))};
}

void Tape::reverse(Steps& all, bool keeps) {
  for (std::size_t i = all.size(); i-- > 0;) {
    all[i]->reverse(*this);
    if (!keeps) all.pop_back();
  }
}

void Tape::seed(const detail::TypedElements& result, const Elements& seed) {
  Buffer* buffer = buffer_behind(result.elements.storage);
  if (const std::shared_ptr<Tracked> tracked = find(buffer); tracked && buffer == result.elements.storage)
    transfer(in_shadow(*tracked, result.elements), seed, result.formats, *device_);
}

detail::Handle Tape::gradient_of(const Variable& variable) {
  const Elements own = variable.view.in(nullptr);
  const OwnedView packed(own, true);
  const std::shared_ptr<Tracked> tracked = find(buffer_behind(variable.handle.storage()));
  const Index size = packed.count * own.element_size;
  if (!tracked || !tracked->shadow.storage()) return new_bytes(size, true);
  const auto is_beside = [&](const Variable& other) {
    return &other != &variable && other.handle.storage() == variable.handle.storage();
  };
  if (tracked->scale == 1 && size == tracked->size && packed.strides == variable.view.strides &&
      std::ranges::none_of(variables_, is_beside))
    return tracked->shadow;
  const detail::Handle gradient = new_bytes(size, true);
  transfer(packed.in(gradient.storage()), in_shadow(*tracked, own), variable.formats, *device_);
  return gradient;
}

std::vector<detail::Handle> Tape::pull_back(const detail::TypedElements& result, const Elements& given) {
  const std::lock_guard lock(mutex_);
  const auto clean_up = [&] {
    for (const auto& [serial, last] : std::exchange(finals_, {})) {
      Buffer& buffer = buffer_of(last.first);
      if (!last.second->is_copy) continue;
      versions.before_write(buffer, whole_of(buffer));
      copy_bytes(buffer, 0, buffer_of(last.second->memory), whole_of(buffer));
    }
    for (const auto& [serial, tracked] : tracked_) tracked->shadow = {};
  };
  std::vector<detail::Handle> gradients;
  try {
    seed(result, given);
    reverse(steps, is_kept_);
    for (const Variable& variable : variables_) gradients.push_back(gradient_of(variable));
  } catch (...) {
    clean_up();
    throw;
  }
  clean_up();
  return gradients;
}

}  // namespace kc::runtime
