// One body of a kernel, compiled and loaded on a GPU.
#pragma once
#include "runtime/cuda/context.hpp"
#include "runtime/specialisation.hpp"

namespace kc::runtime::cuda {

enum class Body : std::uint8_t { Checked, Proved };

class Program {
 public:
  /// From the disk cache if it is there, in which case no pass runs.
  Program(const Context& context, std::shared_ptr<const Specialisation> specialisation, Body body);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  bool was_cached() const { return cached_; }
  const ir::Module& body() const;

  /// Queues the grids that cover the launch. The shape is filled into `parameter` here.
  void launch(const Launch& launch, kc::cuda::LaunchParameter parameter, CUstream stream) const;

 private:
  std::string build() const;

  const Context& context_;
  std::shared_ptr<const Specialisation> specialisation_;
  Body body_;
  bool cached_ = false;
  std::vector<std::size_t> slots_;  ///< Those of a launch that the kernel takes.
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace kc::runtime::cuda
