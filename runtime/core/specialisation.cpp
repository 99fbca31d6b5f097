#include "runtime/core/specialisation.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"
#include "runtime/system/trace.hpp"

namespace kc::runtime {

Specialisation::Built Specialisation::fetch(std::string_view target, const std::function<std::string()>& build) const {
  const Assumptions& assumed = assumptions();
  std::string identity =
      fmt::format("{} {} {} {} {} {} {}", build_id(), to_hex(digest_), assumed.bindings.unchecked,
                  assumed.bindings.warp_size, assumed.fast_math, assumed.disjoint, assumed.shape_class);
  for (const auto& value : assumed.bindings.arguments) identity += value ? fmt::format(" {:x}", *value) : " -";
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
  try {
    std::string bytes = build();
    cache.store(key, bytes);
    return traced(std::move(bytes), false);
  } catch (const transforms::Refusal& refusal) {
    if (refusal.cause == transforms::Refusal::Cause::Limit) throw ShapeError(refusal.what());
    throw CompileError(refusal.what());
  }
}

void Specialisation::log(std::string_view device, bool cached) const {
  if (ir::logs(ir::Topic::Jit))
    say(fmt::format("{} {} for {}", cached ? "cached" : "compiled", describe_kernel(name_, source()), device));
}

}  // namespace kc::runtime
