// A version of a kernel on a GPU.
#pragma once
#include "runtime/devices/cuda/guard.hpp"
#include "runtime/devices/cuda/loaded_kernel.hpp"

namespace kc::runtime::cuda {

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(Context& context, std::shared_ptr<const Specialisation> specialisation);

  void run(const Launch& launch) override;

  /// The body that the guard picks, compiled when a launch first needs it. Most versions only ever need one. The GPU
  /// then has room for its local arrays.
  std::shared_ptr<const LoadedKernel> program_for(const Launch& launch);

 private:
  using Programs = std::map<std::size_t, std::shared_ptr<const LoadedKernel>>;  ///< By Body::number().

  /// A version from a module that serves this one.
  struct Candidate {
    const Prebuilt* prebuilt;
    std::optional<Guard> guard;
    Programs programs = {};
  };

  std::shared_ptr<const LoadedKernel> find_program(const Launch& launch);
  std::shared_ptr<const LoadedKernel> prebuilt_program_for(const Launch& launch);

  template <class Source>
  std::shared_ptr<const LoadedKernel> load(const Source& source);

  Context& context_;
  std::shared_ptr<const Specialisation> specialisation_;

  std::mutex mutex_;                   ///< Guards all that follows.
  std::vector<Candidate> candidates_;  ///< The best comes first.
  std::map<int, Guard> guards_;        ///< By Tunings::whole_row.
  Programs programs_;
  bool has_loaded_ = false;
};

}  // namespace kc::runtime::cuda
