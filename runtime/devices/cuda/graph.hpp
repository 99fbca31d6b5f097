// A recording as a CUDA graph.
#pragma once
#include "runtime/core/recording.hpp"
#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {

/// Launches with their arguments fixed, among them the addresses of their arrays and of one stream's fault slot.
class CapturedGraph : detail::NonCopyable {
 public:
  struct GraphStep {
    std::shared_ptr<const LoadedKernel> kernel;
    Launch launch;  ///< Its slots hold device addresses.
  };

  CapturedGraph(Stream& stream, std::span<const GraphStep> steps);
  ~CapturedGraph();

  void launch(CUstream stream) const;

  /// The launch that has this LaunchParameter::number, or null if it is not of this graph.
  const LaunchSite* find(std::uint64_t number) const {
    return number - first_number_ < sites_.size() ? &sites_[number - first_number_] : nullptr;
  }

 private:
  const Context& context_;
  std::uint64_t first_number_;
  std::vector<LaunchSite> sites_;
  CUgraphExec handle_ = nullptr;
};

/// Null if a launch uses borrowed memory, which must come back before the next starts. `launches` outlives the result.
std::unique_ptr<Replay> make_replay(Context& context, const RecordedLaunches& launches);

}  // namespace kc::runtime::cuda
