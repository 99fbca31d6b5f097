// Decides on the host which body of a kernel a launch may run.
#pragma once
#include "runtime/core/device.hpp"
#include "runtime/devices/cuda/prebuilt.hpp"

namespace kc::runtime::cuda {

class Guard {
 public:
  /// From the disk cache if it is there, in which case no pass runs. A Body with a `whole_row` is chosen in two steps:
  /// the guard for 0 finds that extent, and the guard for the extent finds the rest.
  Guard(const Specialisation& specialisation, int whole_row);

  /// From what guard_text() gave.
  explicit Guard(const std::string& text);

  /// Requires that the launch's slots hold device addresses.
  Body choose(const Launch& launch) const;

 private:
  bool has_room_for_bins(const Launch& launch) const;

  ir::Module proof_, tunings_;
  kc::cuda::Tuned binned_;
};

}  // namespace kc::runtime::cuda
