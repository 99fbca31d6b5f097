#include "runtime/devices/cpu/variants.hpp"

#include <fmt/core.h>

#include <utility>

#include "compiler/ir/text.hpp"
#include "compiler/schedule/remarks.hpp"
#include "runtime/system/log.hpp"

namespace kc::runtime::cpu {

Variants::Link* Variants::search(const Schedule& schedule) const {
  Link* link = first_.load(std::memory_order_acquire);
  while (link && link->schedule != schedule) link = link->next.get();
  return link;
}

const Image* Variants::find(const Schedule& schedule) {
  const auto image_of = [](const Link& link) { return link.image ? &*link.image : nullptr; };
  if (const Link* link = search(schedule)) return image_of(*link);
  const std::lock_guard lock(mutex_);
  if (const Link* link = search(schedule)) return image_of(*link);

  const auto built =
      specialisation_.fetch(fmt::format("{} {}", library_.target(), schedule.key()), [&] { return compile(schedule); });
  std::optional<Image> image;
  if (!built.bytes.empty()) {
    image.emplace(built.bytes);
    if (!std::exchange(has_logged_, true)) specialisation_.log("cpu", built.cached);
    if (log_topics().has(ir::Topic::Remarks))
      std::fputs(remarks_on(*lower(specialisation_, target_, schedule), target_, schedule).c_str(), stderr);
  }
  links_ = std::make_unique<Link>(Link{schedule, std::move(image), std::move(links_)});
  first_.store(links_.get(), std::memory_order_release);
  return image_of(*links_);
}

const ir::Module& Variants::module(const Schedule& schedule) {
  const std::lock_guard lock(mutex_);
  std::optional<ir::Module>& module = search(schedule)->module;
  if (!module) module = std::move(lower(specialisation_, target_, schedule)->body);
  return *module;
}

std::string Variants::compile(const Schedule& schedule) const {
  const std::optional<schedule::Lowered> lowered = lower(specialisation_, target_, schedule);
  if (!lowered) return {};
  // A coarsened variant runs only where the guard of another has held.
  const bool needs_guard = lowered->guard && !schedule.has(Step::Coarsen);
  const std::string body = ir::print(lowered->body), guard = needs_guard ? ir::print(*lowered->guard) : "";
  return library_.compile(
      {.body = body.c_str(), .guard = needs_guard ? guard.c_str() : nullptr, .plan = lowered->vectors});
}

}  // namespace kc::runtime::cpu
