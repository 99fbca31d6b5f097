// The words for what the inspector finds. Each function throws a CheckError.
#pragma once
#include "runtime/devices/checker/marks.hpp"
#include "runtime/devices/checker/races.hpp"

namespace kc::runtime::checker {

/// "'tile'", or "a local array" if the object of `access` has no name.
std::string describe_object(const WatchedLaunch& launch, const ir::Node& access);

[[noreturn]] void report_race(const WatchedLaunch& launch, const std::string& place, Access earlier, Access later);

/// `use` says what `site` did with the value, as in "decides a branch".
[[noreturn]] void report_uninitialised(const WatchedLaunch& launch, Origin origin, int site, Bits thread,
                                       const std::string& use);

/// `operands` are those of the operation that made it, or none if they are no longer known.
[[noreturn]] void report_nan(const WatchedLaunch& launch, Origin origin, std::span<const Bits> operands, int site,
                             const std::string& place);

}  // namespace kc::runtime::checker
