#include "runtime/devices/cpu/variants.hpp"

#include <fmt/core.h>

#include <utility>

#include "compiler/codegen/cpu/client.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/transforms/tuning.hpp"
#include "runtime/core/log.hpp"

namespace kc::runtime::cpu {
namespace {

constexpr auto proof = transforms::Proof::Interior;

}  // namespace

LaneChoice LaneChoice::of(std::span<const std::int64_t> shape) {
  constexpr std::int64_t fewest_lanes = 8, short_axis = 32;
  if (shape.size() == 1) return {};
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;)
    if (shape[axis] >= fewest_lanes) return {axis, shape[axis] < short_axis};
  return {static_cast<int>(shape.size() - 1), true};
}

Variants::Variants(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation)
    : library_(library),
      specialisation_(std::move(specialisation)),
      is_loop_free_(native::is_loop_free(specialisation_->source())) {}

const Image* Variants::find(const Form& form) {
  const auto search = [&] {
    const Entry* entry = first_.load(std::memory_order_acquire);
    while (entry && entry->form != form) entry = entry->next.get();
    return entry;
  };
  const auto image_of = [](const Entry& entry) { return entry.image ? &*entry.image : nullptr; };
  if (const Entry* entry = search()) return image_of(*entry);
  const std::lock_guard lock(mutex_);
  if (const Entry* entry = search()) return image_of(*entry);

  const auto built = specialisation_->fetch(
      fmt::format("{} {} {} {} {:x} {} {:x} {:x}", library_.target(), form.checked, static_cast<int>(form.style),
                  form.unrolled, form.packed, form.lane_axis, form.summed, form.streamed),
      [&] { return compile(form); });
  auto entry = std::make_unique<Entry>(Entry{form, {}, {}});
  if (!built.bytes.empty()) entry->image.emplace(built.bytes);
  if (entry->image && !std::exchange(has_logged_, true)) specialisation_->log("cpu", built.cached);
  if (entry->image && log_topics().has(ir::Topic::Remarks)) std::fputs(entry->image->remarks().c_str(), stderr);
  entry->next = std::move(entries_);
  entries_ = std::move(entry);
  first_.store(entries_.get(), std::memory_order_release);
  return image_of(*entries_);
}

const ir::Module& Variants::module(const Form& form) {
  const ir::Module& whole = form.checked ? specialisation_->checked() : specialisation_->proved(proof).body;
  const std::lock_guard lock(mutex_);
  if (!lowered_.contains(form.checked)) lowered_[form.checked] = schedule::for_cpu(whole);
  return lowered_[form.checked] ? *lowered_[form.checked] : whole;
}

std::string Variants::compile(const Form& form) {
  const Choices& choices = specialisation_->choices();
  std::string body, guard;
  if (form.style == native::Style::Unrolled) {
    transforms::Bindings bindings = choices.bindings;
    for (std::size_t i = 0; i < bindings.arguments.size(); ++i)
      if (form.packed & native::set_of(i)) bindings.arguments[i] = form.unrolled;
    const auto unrolled =
        schedule::unrolled(specialisation_->source(), bindings, form.unrolled, choices.disjoint, choices.fast_math);
    if (!unrolled) return {};
    body = ir::print(unrolled->body);
    guard = ir::print(unrolled->guard);
  } else {
    body = ir::print(module(form));
    if (!form.checked && form.style == native::Style::Plain) guard = ir::print(specialisation_->proved(proof).guard);
  }
  const bool is_short = form.style != native::Style::Unrolled && LaneChoice::from(choices.shape_class).is_short;
  return library_.compile({body.c_str(), guard.empty() ? nullptr : guard.c_str(), form.style, form.lane_axis, is_short,
                           is_loop_free_, choices.fast_math, choices.disjoint, form.summed, form.streamed, nullptr,
                           nullptr});
}

}  // namespace kc::runtime::cpu
