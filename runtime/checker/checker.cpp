#include "runtime/checker/checker.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include "runtime/checker/array_shadow.hpp"
#include "runtime/checker/comparison.hpp"
#include "runtime/checker/inspector.hpp"

namespace kc::runtime::checker {
namespace {

const char* value_of_variable() {
  const char* value = std::getenv("KERNELC_CHECK");
  return value ? value : "";
}

std::optional<Settings> parse(std::string_view value) {
  constexpr Settings all{true, true, true};
  if (value.empty() || value == "0") return Settings{};
  if (value == "compare") return Settings{.compares = true};
  Settings chosen = value.starts_with("no-") ? all : Settings{};
  for (std::size_t begin = 0, end = 0; begin <= value.size(); begin = end + 1) {
    end = std::min(value.find(',', begin), value.size());
    std::string_view word = value.substr(begin, end - begin);
    const bool on = !word.starts_with("no-");
    word.remove_prefix(on ? 0 : 3);
    if (word == "1" && on) {
      chosen = all;
    } else if (word == "races") {
      chosen.races = on;
    } else if (word == "uninitialised" || word == "uninitialized") {
      chosen.uninitialised = on;
    } else if (word == "nan") {
      chosen.nans = on;
    } else {
      return std::nullopt;
    }
  }
  return chosen;
}

const std::optional<Settings>& parsed() {
  static const std::optional<Settings> once = parse(value_of_variable());
  return once;
}

}  // namespace

const Settings& settings() {
  if (const auto& chosen = parsed()) return *chosen;
  throw DeviceError(
      fmt::format("KERNELC_CHECK is '{}': it takes 0, 1, compare, or a list of races, uninitialised and nan, where "
                  "no- switches one off, as in 'races,nan' or 'no-nan'",
                  value_of_variable()));
}

void note_uninitialised(Buffer& buffer) {
  if (parsed().value_or(Settings{}).uninitialised) ArrayShadow::poison(buffer);
}

std::unique_ptr<Version> compile(Device& device, const std::shared_ptr<const Specialisation>& specialisation) {
  if (settings().inspects()) return compile_inspected(*specialisation);
  if (settings().compares && device.name() != "interpreter") return compile_compared(device, specialisation);
  return device.compile(specialisation);
}

}  // namespace kc::runtime::checker
