// One body of a kernel, compiled and loaded on a GPU.
#pragma once
#include "runtime/devices/cuda/context.hpp"
#include "runtime/devices/cuda/guard.hpp"

namespace kc::runtime::cuda {

class LoadedKernel {
 public:
  /// From the disk cache if it is there, in which case no pass runs.
  LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation, Body body);

  /// From a module. Runs no pass, and needs no NVRTC.
  LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation,
               const PrebuiltBody& prebuilt);
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  ~LoadedKernel();

  bool was_cached() const { return cached_; }

  /// The local memory that each thread needs.
  std::size_t stack_bytes() const { return static_cast<std::size_t>(stack_bytes_); }

  /// The module whose checks the kernel's faults name.
  const ir::Module& body() const { return translation().body; }

  /// Queues the grids that cover the launch. The shape is filled into `parameter` here.
  void launch(const Launch& launch, kc::cuda::LaunchParameter parameter, CUstream stream) const;

 private:
  const Translation& translation() const;
  void read_launch_line(const std::string& text);
  void load(const std::string& image, const std::string& entry);
  CUresult find_function(const std::string& entry);

  const Context& context_;
  std::shared_ptr<const Specialisation> specialisation_;
  Body body_;
  const PrebuiltBody* prebuilt_ = nullptr;
  bool cached_ = false;
  mutable std::once_flag translated_;
  mutable Translation translation_;
  std::vector<std::size_t> slots_;                   ///< Those of a launch that the kernel takes.
  std::vector<std::pair<std::size_t, Index>> bins_;  ///< The slot of each of Tuned::bins, and the bytes of one bin.
  kc::cuda::Mapping mapping_;
  int stack_bytes_ = 0;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace kc::runtime::cuda
