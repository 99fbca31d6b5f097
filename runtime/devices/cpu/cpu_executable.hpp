// One specialisation on the cpu device: which variants run which part of a launch, and how threads share it.
#pragma once
#include "runtime/core/fault.hpp"
#include "runtime/devices/cpu/variants.hpp"

namespace kc::runtime::cpu {

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation);

  void run(const Launch& launch) override;

 private:
  void run_each(const Launch& launch, FirstFault& first);
  void reduce(const Launch& launch, FirstFault& first);

  std::shared_ptr<const Specialisation> specialisation_;
  Scheduler scheduler_;
  Variants variants_;
  bool is_loop_free_;
};

}  // namespace kc::runtime::cpu
