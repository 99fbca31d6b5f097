#include "runtime/core/specialisation.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include "compiler/ir/text.hpp"
#include "runtime/core/exit.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/trace.hpp"

namespace kc::runtime {

const ir::Module& Specialisation::checked() const {
  const std::lock_guard lock(mutex_);
  try {
    if (!checked_) checked_ = schedule::specialise(source_, choices_.bindings);
    return *checked_;
  } catch (const transforms::Refusal& refusal) {
    if (refusal.cause == transforms::Refusal::Cause::Limit) throw ShapeError(refusal.what());
    throw CompileError(refusal.what());
  }
}

const schedule::Proved& Specialisation::proved(transforms::Proof proof) const {
  const std::lock_guard lock(mutex_);
  std::optional<schedule::Proved>& proved = proved_[static_cast<std::size_t>(proof)];
  if (!proved) proved = schedule::prove(checked(), proof, choices_.fast_math);
  return *proved;
}

std::string Specialisation::interpreted_text() const {
  const std::optional<ir::Module> lowered = schedule::for_interpreter(checked());
  return ir::print(lowered ? *lowered : checked());
}

Specialisation::Built Specialisation::fetch(std::string_view target, const std::function<std::string()>& build) const {
  std::string identity =
      fmt::format("{} {} {} {} {} {} {}", build_id(), to_hex(digest_), choices_.bindings.unchecked,
                  choices_.bindings.warp_size, choices_.fast_math, choices_.disjoint, choices_.shape_class);
  for (const auto& value : choices_.bindings.arguments) identity += value ? fmt::format(" {:x}", *value) : " -";
  const Digest key = digest_of(fmt::format("{}\n{}", identity, target));
  const DiskCache cache = DiskCache::from_environment();
  const auto started = trace::Clock::now();
  const auto traced = [&](std::string bytes, bool cached) {
    if (trace::is_on())
      trace::add({"jit", fmt::format("{} {}", cached ? "load" : "compile", name_), std::string(target)}, started,
                 trace::Clock::now());
    return Built{std::move(bytes), cached};
  };
  if (auto bytes = cache.load(key)) return traced(std::move(*bytes), true);
  const DiskCache::EntryLock lock(cache, key);
  if (auto bytes = cache.load(key)) return traced(std::move(*bytes), true);
  const Compiling compiling;
  std::string bytes = build();
  cache.store(key, bytes);
  return traced(std::move(bytes), false);
}

void Specialisation::log(std::string_view device, bool cached) const {
  if (ir::logs(ir::Topic::Jit))
    say(fmt::format("{} {} for {}", cached ? "cached" : "compiled", describe_kernel(name_, source_), device));
}

}  // namespace kc::runtime
