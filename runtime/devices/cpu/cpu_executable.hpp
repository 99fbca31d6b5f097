// One version of a kernel on the cpu device: which bodies a launch gets, and how it is shared among threads.
#pragma once
#include "runtime/core/device.hpp"
#include "runtime/core/fault.hpp"
#include "runtime/devices/cpu/variants.hpp"

namespace kc::runtime::cpu {

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation);

  void run(const Launch& launch) override;

 private:
  Form main_form(const Launch& launch);
  native::ArgumentSet streamed_arrays(const Launch& launch) const;
  void run_each(const Launch& launch, FirstFault& first);
  void reduce(const Launch& launch, FirstFault& first);

  Variants variants_;
  const ir::Module& source_;
  Form plain_;
  std::vector<ir::Type>
      summed_;  ///< From analysis::privatisable_arguments, or empty if arrays overlap or none is summed.
  bool has_groups_;
  bool last_index_steers_;
};

}  // namespace kc::runtime::cpu
