// Native SIMD code on the thread pool. A launch has run by the time it returns.
#include <fmt/core.h>

#include "compiler/ir/text.hpp"
#include "runtime/cpu/boxes.hpp"
#include "runtime/cpu/image.hpp"
#include "runtime/cpu/native_library.hpp"
#include "runtime/device.hpp"
#include "runtime/fault.hpp"
#include "runtime/thread_pool.hpp"

namespace kc::runtime {
namespace {

using namespace cpu;
using native::Status;

constexpr auto proof = passes::Proof::Interior;

// A shape class is twice the lane axis, plus 1 if that axis is short.
constexpr Index fewest_lanes = 8, short_axis = 32;

/// Less work than this is not worth handing to another thread.
constexpr double task_nanoseconds = 4000;
constexpr Index tasks_per_thread = 32;

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

class NativeVersion : public Version {
 public:
  NativeVersion(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation)
      : library_(library), specialisation_(std::move(specialisation)), proved_(load(true)) {}

  void run(const Launch& launch) override {
    launch.use_host_memory();
    const std::size_t rank = launch.shape.size();
    const auto guard_holds = [&](const Box& box) {
      return proved_.body()(launch.slots.data(), &box, nullptr, nullptr) == Status::Done;
    };
    const Box whole = whole_box(launch.shape);
    const Box interior = guard_holds(whole) ? whole : find_interior(whole, rank, guard_holds);
    if (interior != whole) checked();  // Compiled here, where it may throw and where no worker waits for it.

    const double worth = static_cast<double>(launch.count) * proved_.header().cost / task_nanoseconds;
    const auto wanted =
        static_cast<Index>(std::clamp(worth, 1.0, static_cast<double>(tasks_per_thread * thread_count())));
    const Tiling tiles(launch.shape, wanted, choices().shape_class / 2, proved_.header().lanes);
    FirstFault first;
    run_tasks(tiles.count(), [&](Index tile) {
      try {
        return split_around(tiles[tile], interior, rank,
                            [&](const Box& box, bool inside) { return run_box(launch, box, inside, first); });
      } catch (...) {
        first.offer(std::current_exception());
        return false;
      }
    });
    first.throw_if_any(launch.name);
  }

 private:
  const Choices& choices() const { return specialisation_->choices(); }

  Image load(bool proved) const {
    const auto built = specialisation_->fetch(library_.target() + (proved ? " proved" : " checked"), [&] {
      const std::string body = ir::print(module_of(proved));
      const std::string guard = proved ? ir::print(specialisation_->proved(proof).guard) : "";
      return library_.compile({body.c_str(), proved ? guard.c_str() : nullptr, choices().shape_class / 2,
                               choices().shape_class % 2 == 1, choices().fast_math, choices().disjoint, nullptr,
                               nullptr});
    });
    if (proved) specialisation_->log("cpu", built.cached);
    return Image(built.bytes);
  }

  const ir::Module& module_of(bool proved) const {
    return proved ? specialisation_->proved(proof).body : specialisation_->checked();
  }

  /// Most launches never need it.
  const Image& checked() {
    const std::lock_guard lock(mutex_);
    if (!checked_) checked_.emplace(load(false));
    return *checked_;
  }

  bool run_box(const Launch& launch, const Box& box, bool proved, FirstFault& first) {
    const Image& image = proved ? proved_ : checked();
    // NOLINTNEXTLINE(*-c-arrays): not to be zeroed.
    const std::unique_ptr<CacheLine[]> scratch(
        image.header().scratch_size ? new CacheLine[image.header().scratch_size / sizeof(CacheLine) + 1] : nullptr);
    ir::FaultRecord fault;
    const Status status = image.body()(launch.slots.data(), &box, reinterpret_cast<std::byte*>(scratch.get()), &fault);
    if (status == Status::GuardFailed) return run_box(launch, box, false, first);
    if (status == Status::Fault) first.offer(module_of(proved), fault);
    return status == Status::Done;
  }

  const NativeLibrary& library_;
  std::shared_ptr<const Specialisation> specialisation_;
  Image proved_;
  std::mutex mutex_;
  std::optional<Image> checked_;
};

class CpuDevice : public Device {
 public:
  std::string name() const override { return "cpu"; }
  std::string description() const override { return fmt::format("{}, {} threads", cpu_name(), thread_count()); }

  /// Lanes lie along the last axis that can fill a vector.
  int shape_class(std::span<const Index> shape) const override {
    if (shape.size() == 1) return 0;
    for (int axis = static_cast<int>(shape.size()); axis-- > 0;)
      if (shape[axis] >= fewest_lanes) return 2 * axis + (shape[axis] < short_axis);
    return 2 * static_cast<int>(shape.size() - 1) + 1;
  }

  std::unique_ptr<Version> compile(std::shared_ptr<const Specialisation> specialisation) override {
    return std::make_unique<NativeVersion>(library_, std::move(specialisation));
  }

 private:
  NativeLibrary library_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace kc::runtime
