// A version of a kernel on a GPU.
#pragma once
#include "runtime/cuda/guard.hpp"
#include "runtime/cuda/program.hpp"

namespace kc::runtime::cuda {

class CudaVersion final : public Version {
 public:
  CudaVersion(Context& context, std::shared_ptr<const Specialisation> specialisation)
      : context_(context), specialisation_(std::move(specialisation)), guard_(*specialisation_) {}

  void run(const Launch& launch) override;

  /// The body that the guard picks, compiled when a launch first needs it. Most versions only ever need one.
  std::shared_ptr<const Program> program_for(const Launch& launch);

 private:
  Context& context_;
  std::shared_ptr<const Specialisation> specialisation_;
  Guard guard_;

  std::mutex mutex_;  ///< Guards `programs_`.
  std::array<std::shared_ptr<const Program>, Body::count> programs_;
};

}  // namespace kc::runtime::cuda
