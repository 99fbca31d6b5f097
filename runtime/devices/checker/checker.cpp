#include "runtime/devices/checker/checker.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include "runtime/devices/checker/array_shadow.hpp"
#include "runtime/devices/checker/comparison.hpp"
#include "runtime/devices/checker/inspector.hpp"

namespace kc::runtime::checker {
namespace {

const char* value_of_variable() {
  const char* value = std::getenv("KERNELC_CHECK");
  return value ? value : "";
}

std::optional<CheckSettings> parse(std::string_view value) {
  constexpr CheckSettings all{true, true, true};
  if (value.empty() || value == "0") return CheckSettings{};
  if (value == "compare") return CheckSettings{.compares = true};
  CheckSettings chosen = value.starts_with("no-") ? all : CheckSettings{};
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

const std::optional<CheckSettings>& parsed() {
  static const std::optional<CheckSettings> once = parse(value_of_variable());
  return once;
}

}  // namespace

const CheckSettings& settings() {
  if (const auto& chosen = parsed()) return *chosen;
  throw DeviceError(
      fmt::format("KERNELC_CHECK is '{}': it takes 0, 1, compare, or a list of races, uninitialised and nan, where "
                  "no- switches one off, as in 'races,nan' or 'no-nan'",
                  value_of_variable()));
}

void note_uninitialised(Buffer& buffer) {
  if (parsed().value_or(CheckSettings{}).uninitialised) ArrayShadow::poison(buffer);
}

std::unique_ptr<Executable> compile(Device& device, const std::shared_ptr<const Specialisation>& specialisation) {
  if (settings().inspects()) return compile_inspected(*specialisation);
  if (settings().compares && device.name() != "interpreter") return compile_compared(device, specialisation);
  return device.compile(specialisation);
}

}  // namespace kc::runtime::checker
