#include "runtime/devices/checker/checker.hpp"

#include <fmt/core.h>

#include "runtime/devices/checker/array_shadow.hpp"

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

// Arrays may be made before any device is opened.
[[maybe_unused]] const bool is_hooked = on_uninitialised_buffer = [](Buffer& buffer) {
  if (parsed().value_or(CheckSettings{}).uninitialised) ArrayShadow::poison(buffer);
};

/// It makes no replay and runs no copies, since the checker must see each launch, and works on the host's bytes.
class CheckedDevice final : public Device {
 public:
  explicit CheckedDevice(std::unique_ptr<Device> inner) : inner_(std::move(inner)) {}

  std::string name() const override { return inner_->name(); }
  std::string description() const override { return inner_->description(); }
  Capabilities capabilities() const override { return inner_->capabilities(); }
  DeviceKind kind() const override { return inner_->kind(); }
  int shape_class(std::span<const Index> shape) const override { return inner_->shape_class(shape); }
  bool runs_copies() const override { return false; }
  void acquire() override { inner_->acquire(); }
  void sync() override { inner_->sync(); }
  void release_memory() override { inner_->release_memory(); }
  std::unique_ptr<Queue> make_queue() override { return take_over(inner_->make_queue()); }
  std::unique_ptr<DeviceEvent> record_event(Queue* queue) override { return take_over(inner_->record_event(queue)); }

  void bind(transforms::Bindings& bindings) const override {
    inner_->bind(bindings);
    if (settings().inspects()) bindings.unchecked = false;
  }

  std::unique_ptr<Executable> compile(std::shared_ptr<const Specialisation> specialisation) override {
    if (settings().inspects()) return compile_inspected(*specialisation);
    if (kind() == DeviceKind::Interpreter) return inner_->compile(specialisation);
    return compile_compared(*inner_, specialisation);
  }

 private:
  template <class Owned>
  std::unique_ptr<Owned> take_over(std::unique_ptr<Owned> made) {
    made->hand_to(*this);
    return made;
  }

  std::unique_ptr<Device> inner_;
};

}  // namespace

const CheckSettings& settings() {
  if (const auto& chosen = parsed()) return *chosen;
  throw DeviceError(
      fmt::format("KERNELC_CHECK is '{}': it takes 0, 1, compare, or a list of races, uninitialised and nan, where "
                  "no- switches one off, as in 'races,nan' or 'no-nan'",
                  value_of_variable()));
}

std::unique_ptr<Device> wrap(std::unique_ptr<Device> device) {
  return settings().is_on() ? std::make_unique<CheckedDevice>(std::move(device)) : std::move(device);
}

}  // namespace kc::runtime::checker
