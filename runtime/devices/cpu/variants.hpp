// The pieces of machine code that one version of a kernel may come to need. Each is made when it is first asked for.
#pragma once
#include <atomic>
#include <map>

#include "runtime/core/specialisation.hpp"
#include "runtime/devices/cpu/image.hpp"
#include "runtime/devices/cpu/native_library.hpp"

namespace kc::runtime::cpu {

/// What a launch's shape decides about its code. Its number is the cpu device's shape class.
struct LaneChoice {
  int axis = 0;
  bool is_short = false;  ///< The axis fills few vectors.

  /// Lanes lie along the last axis that can fill a vector.
  static LaneChoice of(std::span<const std::int64_t> shape);
  static LaneChoice from(int number) { return {number / 2, number % 2 == 1}; }
  int number() const { return 2 * axis + is_short; }
};

/// Picks a body. Most of it goes into the native::CompileRequest.
struct Form {
  bool checked = false;
  native::Style style = native::Style::Plain;
  int unrolled = 0;                ///< With Style::Unrolled: the extent of the last axis.
  native::ArgumentSet packed = 0;  ///< With Style::Unrolled: the strides that equal that extent.
  int lane_axis = 0;
  native::ArgumentSet summed = 0, streamed = 0;

  bool operator==(const Form&) const = default;
};

class Variants {
 public:
  Variants(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation);

  const Specialisation& specialisation() const { return *specialisation_; }

  /// Whether no version of the kernel has a loop or a call.
  bool is_loop_free() const { return is_loop_free_; }

  /// Null if the kernel cannot be unrolled like that. Takes no lock once the body is there.
  const Image* find(const Form& form);

  /// The module whose checks the faults of that body number.
  const ir::Module& module(const Form& form);

 private:
  struct Entry {
    Form form;
    std::optional<Image> image;
    std::unique_ptr<const Entry> next;
  };

  std::string compile(const Form& form);

  const NativeLibrary& library_;
  std::shared_ptr<const Specialisation> specialisation_;
  bool is_loop_free_;
  std::atomic<const Entry*> first_{nullptr};

  std::recursive_mutex mutex_;  ///< Guards what follows.
  std::unique_ptr<const Entry> entries_;
  std::map<bool, std::optional<ir::Module>> lowered_;  ///< From schedule::for_cpu, by Form::checked.
  bool has_logged_ = false;
};

}  // namespace kc::runtime::cpu
