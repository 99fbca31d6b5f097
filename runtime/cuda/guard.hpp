// Decides on the host whether a launch may run the body whose checks were proved away.
#pragma once
#include "runtime/device.hpp"

namespace kc::runtime::cuda {

class Guard {
 public:
  /// From the disk cache if it is there, in which case no pass runs.
  explicit Guard(const Specialisation& specialisation);

  bool passes(const Launch& launch) const;

 private:
  ir::Module module_;
};

}  // namespace kc::runtime::cuda
