// One version of a kernel as machine code, and how a launch of it is shared among threads.
#pragma once
#include "runtime/cpu/boxes.hpp"
#include "runtime/cpu/image.hpp"
#include "runtime/cpu/native_library.hpp"
#include "runtime/device.hpp"
#include "runtime/fault.hpp"

namespace kc::runtime::cpu {

/// What a launch's shape decides about its code. Its number is the cpu device's shape class.
struct LaneChoice {
  int axis = 0;
  bool is_short = false;  ///< The axis fills few vectors.

  /// Lanes lie along the last axis that can fill a vector.
  static LaneChoice of(std::span<const Index> shape);
  static LaneChoice from(int number) { return {number / 2, number % 2 == 1}; }
  int number() const { return 2 * axis + is_short; }
};

class NativeVersion final : public Version {
 public:
  NativeVersion(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation);

  void run(const Launch& launch) override;

 private:
  class Worker;
  enum Body : std::uint8_t { checked_body, proved_body };

  Image load(Body body);
  const Image& image(Body body);
  const ir::Module& module(Body body);
  bool guard_holds(const Launch& launch, const Box& box) const;
  Index wanted_tasks(const Launch& launch) const;
  void run_each(const Launch& launch, FirstFault& first);
  void reduce(const Launch& launch, FirstFault& first);

  const NativeLibrary& library_;
  std::shared_ptr<const Specialisation> specialisation_;
  LaneChoice lanes_;
  bool is_light_;

  std::recursive_mutex mutex_;  ///< Guards the making of what follows.
  std::array<std::optional<ir::Module>, 2> without_barriers_;
  std::optional<Image> checked_;  ///< Most launches never need it.
  std::atomic<bool> has_checked_{false};
  Image proved_;
};

}  // namespace kc::runtime::cpu
