// One version of a kernel on the cpu device: which bodies a launch gets, and how it is shared among threads.
#pragma once
#include "runtime/cpu/bodies.hpp"
#include "runtime/device.hpp"
#include "runtime/fault.hpp"

namespace kc::runtime::cpu {

class NativeVersion final : public Version {
 public:
  NativeVersion(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation);

  void run(const Launch& launch) override;

 private:
  Form main_form(const Launch& launch);
  native::ArgumentSet streamed_arrays(const Launch& launch) const;
  void run_each(const Launch& launch, FirstFault& first);
  void reduce(const Launch& launch, FirstFault& first);

  Bodies bodies_;
  const ir::Module& source_;
  Form plain_;
  std::vector<ir::Type> summed_;  ///< From passes::summed_arguments, or empty if arrays overlap or none is summed.
  bool has_groups_;
  bool last_index_steers_;
};

}  // namespace kc::runtime::cpu
