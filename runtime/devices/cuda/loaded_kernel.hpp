// One variant of a kernel, compiled and loaded on a GPU.
#pragma once
#include "runtime/core/scheduler.hpp"
#include "runtime/devices/cuda/context.hpp"
#include "runtime/devices/cuda/prebuilt.hpp"

namespace kc::runtime::cuda {

class LoadedKernel {
 public:
  /// From the disk cache if it is there, in which case no pass runs.
  LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation, const Schedule& schedule);

  /// From a module. Runs no pass, and needs no NVRTC.
  LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation,
               const PrebuiltVariant& prebuilt);
  ~LoadedKernel();

  /// Whether the table in that slot is a parameter, so that the slot is to keep its host address.
  bool takes_by_value(std::size_t slot) const { return std::ranges::count(record_.tables_by_value, slot) > 0; }

  bool can_fault() const { return record_.can_fault; }
  bool needs_fault_slot() const { return can_fault() || record_.mapping.kind == kc::cuda::Mapping::Scheme::GridStride; }

  bool was_cached() const { return cached_; }

  /// The local memory that each thread needs.
  std::size_t stack_bytes() const { return static_cast<std::size_t>(stack_bytes_); }

  /// The module whose checks the kernel's faults name.
  const ir::Module& body() const { return lowered().body; }

  /// Queues the grids that cover the launch. The shape is filled into `parameter` here.
  void launch(const Launch& launch, kc::cuda::LaunchParameter parameter, CUstream stream) const;

 private:
  const schedule::Lowered& lowered() const;
  void load(const std::string& image, const std::string& entry);
  CUresult find_function(const std::string& entry);

  const Context& context_;
  std::shared_ptr<const Specialisation> specialisation_;
  Schedule schedule_;
  std::string_view prebuilt_code_;  ///< The IR, if it is from a module.
  bool cached_ = false;
  mutable std::once_flag is_lowered_;
  mutable schedule::Lowered lowered_;
  kc::cuda::LaunchRecord record_;
  int stack_bytes_ = 0;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace kc::runtime::cuda
