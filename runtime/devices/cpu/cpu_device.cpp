// Native SIMD code on the thread pool. A launch has run by the time it returns.
#include <fmt/core.h>

#include "runtime/devices/cpu/cpu_executable.hpp"
#include "runtime/system/machine.hpp"
#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {
namespace {

using namespace cpu;

class CpuDevice : public Device {
 public:
  std::string name() const override { return "cpu"; }
  DeviceKind kind() const override { return DeviceKind::Cpu; }
  std::string description() const override { return fmt::format("{}, {} threads", cpu_name(), thread_count()); }

  int shape_class(std::span<const Index> shape) const override { return schedule::VectorAxis::of(shape).number(); }

  std::unique_ptr<Executable> compile(std::shared_ptr<const Specialisation> specialisation) override {
    return std::make_unique<CpuExecutable>(library_, std::move(specialisation));
  }

 private:
  NativeLibrary library_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace kc::runtime
