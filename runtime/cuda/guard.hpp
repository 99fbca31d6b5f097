// Decides on the host which body of a kernel a launch may run.
#pragma once
#include "compiler/cuda/tune.hpp"
#include "runtime/device.hpp"

namespace kc::runtime::cuda {

struct Body {
  bool is_proved = false;  ///< It lacks the checks that the guard proves. Only such a body is tuned.
  kc::cuda::Tunings tunings = {};

  static constexpr std::size_t count = 32;

  /// Below `count`.
  std::size_t number() const {
    return is_proved + 2 * tunings.narrow + 4 * tunings.packs + 8 * tunings.warps + 16 * tunings.bins;
  }
};

class Guard {
 public:
  /// From the disk cache if it is there, in which case no pass runs.
  explicit Guard(const Specialisation& specialisation);

  /// Requires that the launch's slots hold device addresses.
  Body choose(const Launch& launch) const;

 private:
  bool has_room_for_bins(const Launch& launch) const;

  ir::Module proof_, tunings_;
  kc::cuda::Tuned binned_;
};

}  // namespace kc::runtime::cuda
