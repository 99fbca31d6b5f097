#include "runtime/specialisation.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

namespace kc::runtime {

const ir::Module& Specialisation::checked() const {
  const std::lock_guard lock(mutex_);
  try {
    if (!checked_) checked_ = passes::specialise(source_, choices_.bindings);
    return *checked_;
  } catch (const passes::Refusal& refusal) {
    if (refusal.cause == passes::Refusal::Cause::Limit) throw ShapeError(refusal.what());
    throw CompileError(refusal.what());
  }
}

const passes::Proved& Specialisation::proved(passes::Proof proof) const {
  const std::lock_guard lock(mutex_);
  std::optional<passes::Proved>& proved = proved_[static_cast<std::size_t>(proof)];
  if (!proved) proved = passes::prove(checked(), proof);
  return *proved;
}

Specialisation::Built Specialisation::fetch(std::string_view target, const std::function<std::string()>& build) const {
  std::string identity =
      fmt::format("{} {} {} {} {} {} {}", build_id(), to_hex(digest_), choices_.bindings.unchecked,
                  choices_.bindings.warp_size, choices_.fast_math, choices_.disjoint, choices_.shape_class);
  for (const auto& value : choices_.bindings.arguments) identity += value ? fmt::format(" {:x}", *value) : " -";
  const Digest key = digest_of(fmt::format("{}\n{}", identity, target));
  const DiskCache cache = DiskCache::from_environment();
  if (auto bytes = cache.load(key)) return {std::move(*bytes), true};
  std::string bytes = build();
  cache.store(key, bytes);
  return {std::move(bytes), false};
}

void Specialisation::log(std::string_view device, bool cached) const {
  const char* topics = std::getenv("KERNELC_LOG");
  if (!topics || std::string_view(topics).find("jit") == std::string_view::npos) return;
  const ir::Location& place = source_.location;
  fmt::print(stderr, "kernelc: {} '{}' ({}:{}) for {}\n", cached ? "cached" : "compiled", name_,
             place ? place->file : "?", place ? place->line : 0, device);
}

}  // namespace kc::runtime
