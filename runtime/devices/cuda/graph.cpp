#include "runtime/devices/cuda/graph.hpp"

#include "runtime/devices/cuda/cuda_executable.hpp"
#include "runtime/devices/cuda/launch_memory.hpp"

namespace kc::runtime::cuda {
namespace {

/// Above the number of any launch on a stream.
constinit std::atomic<std::uint64_t> next_number{std::uint64_t{1} << 62};

class GraphReplay final : public Replay {
 public:
  GraphReplay(Context& context, const RecordedLaunches& launches) : context_(context), launches_(launches) {}

  void run(Queue* queue) override {
    const Context::Current current(context_);
    Stream& stream = stream_of(context_, queue);
    stream.throw_fault(Stream::everything);
    Residents residents(stream);
    for (const auto& each : launches_)
      for (const ArrayArgument& array : each->launch().arrays)
        if (!is_empty(array)) residents.add({&each->launch(), &each->module(), array.slot}, array);
    residents.place();

    const std::lock_guard lock(mutex_);
    Instance& instance = instances_[&stream];
    // An array that has been on another GPU meanwhile has a new address.
    if (!instance.graph || instance.addresses != residents.addresses()) instance = capture(stream, residents);
    stream.launch(instance.graph);
  }

 private:
  struct Instance {
    std::vector<CUdeviceptr> addresses;
    std::list<DeviceMemory> memory;  ///< What the launches need besides their arrays.
    std::shared_ptr<const CapturedGraph> graph;
  };

  Instance capture(Stream& stream, const Residents& residents) const {
    Instance instance{residents.addresses(), {}, nullptr};
    std::vector<std::vector<ir::Bits>> slots(launches_.size());
    std::vector<CapturedGraph::GraphStep> steps;
    for (const auto& each : launches_) {
      const Launch launch = each->with_slots(slots[steps.size()]);
      residents.fill_slots(launch.arrays, launch.slots);
      steps.push_back({static_cast<CudaExecutable&>(each->executable()).variant_for(launch), launch});
      place_tables(launch, each->module(), *steps.back().kernel, stream, instance.memory);
    }
    instance.graph = std::make_shared<CapturedGraph>(stream, steps);
    return instance;
  }

  Context& context_;
  const RecordedLaunches& launches_;
  std::mutex mutex_;  ///< Guards `instances_`.
  std::map<Stream*, Instance> instances_;
};

}  // namespace

CapturedGraph::CapturedGraph(Stream& stream, std::span<const GraphStep> steps)
    : context_(stream.context()), first_number_(next_number.fetch_add(steps.size())) {
  const Driver& api = driver();
  // Not on the stream itself, where other threads may copy or wait meanwhile.
  const Context::Aside side = stream.context().aside();
  check(api.cuStreamBeginCapture_v2(side.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "record a graph");
  std::exception_ptr failure;
  try {
    for (const auto& [kernel, launch] : steps) {
      kernel->launch(launch, stream.parameter_for(first_number_ + sites_.size()), side.stream);
      sites_.push_back({kernel, std::string(launch.name), launch.origin});
    }
  } catch (...) {
    failure = std::current_exception();
  }
  CUgraph graph = nullptr;
  CUresult result = api.cuStreamEndCapture(side.stream, &graph);
  if (result == CUDA_SUCCESS && !failure) result = api.cuGraphInstantiateWithFlags(&handle_, graph, 0);
  if (graph) api.cuGraphDestroy(graph);
  if (failure) std::rethrow_exception(failure);
  check(result, "record a graph");
}

CapturedGraph::~CapturedGraph() {
  context_.clean_up([&] { driver().cuGraphExecDestroy(handle_); });
}

void CapturedGraph::launch(CUstream stream) const { check(driver().cuGraphLaunch(handle_, stream), "replay a graph"); }

std::unique_ptr<Replay> make_replay(Context& context, const RecordedLaunches& launches) {
  for (const auto& each : launches)
    for (const ArrayArgument& array : each->launch().arrays)
      if (!is_empty(array) && array.buffer->source == Buffer::Source::Borrowed) return nullptr;
  return std::make_unique<GraphReplay>(context, launches);
}

}  // namespace kc::runtime::cuda
