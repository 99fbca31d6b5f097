// One specialisation on a GPU.
#pragma once
#include "runtime/devices/cuda/loaded_kernel.hpp"

namespace kc::runtime::cuda {

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(Context& context, std::shared_ptr<const Specialisation> specialisation);

  void run(const Launch& launch) override;

  /// The variant that the launch gets, compiled when it is first needed. Most specialisations only ever need one. The
  /// GPU then has room for its local arrays.
  std::shared_ptr<const LoadedKernel> variant_for(const Launch& launch);

 private:
  /// By their steps and the unrolled extent.
  using Loaded = std::map<std::pair<StepSet, int>, std::shared_ptr<const LoadedKernel>>;

  /// A specialisation from a module that serves this one.
  struct Substitute {
    Prebuilt prebuilt;
    Loaded loaded = {};
  };

  std::shared_ptr<const LoadedKernel> find_variant(const Launch& launch);
  std::shared_ptr<const LoadedKernel> prebuilt_variant_for(const Launch& launch);

  template <class Source>
  std::shared_ptr<const LoadedKernel> load(const Source& source);

  Context& context_;
  std::shared_ptr<const Specialisation> specialisation_;

  std::mutex mutex_;                     ///< Guards all that follows.
  std::vector<Substitute> substitutes_;  ///< The best comes first.
  std::optional<Scheduler> scheduler_;
  Loaded loaded_;
  bool has_loaded_ = false;
};

}  // namespace kc::runtime::cuda
