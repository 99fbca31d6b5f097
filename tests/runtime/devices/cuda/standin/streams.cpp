// The stand-in's streams, events and graphs.
#include <chrono>
#include <optional>
#include <utility>

#include "tests/runtime/devices/cuda/standin/state.hpp"

// A CUDA 12.0 driver has only the first version of this.
#undef cuEventElapsedTime
extern "C" [[gnu::visibility("default")]] CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);

using namespace kc::standin;

namespace {

constexpr std::size_t queue_capacity = 2048;

/// One recording of an event. It outlives the event while a stream waits for it.
struct Stamp {
  CUstream stream;
  std::optional<std::chrono::steady_clock::time_point> time = {};

  /// Runs no more of its stream than it must.
  void reach() const {
    while (!time) stream->step();
  }
};

/// The events and graphs that exist. Those left at exit belong to their context, as in a real driver.
std::set<const void*>& handles() {
  static auto& all = *new std::set<const void*>;
  return all;
}

template <class T>
T* make() {
  T* made = new T;
  handles().insert(made);
  return made;
}

template <class T>
void destroy(T* handle) {
  require(handles().erase(handle) == 1, "an event or a graph does not exist");
  delete handle;
}

}  // namespace

struct CUevent_st : Counted {
  CUcontext context = current_context();
  bool is_timed = true;
  std::shared_ptr<Stamp> stamp;
};

struct CUgraphExec_st : Counted {
  CUcontext context = current_context();
  std::shared_ptr<const std::vector<Work>> work;
};

void CUstream_st::step() {
  require(state().streams.contains(this), "a stream was destroyed before its work was done");
  require(!is_running && !queue.empty(), "streams wait for each other");
  is_running = true;
  queue.front()();
  queue.pop_front();
  is_running = false;
}

CUresult CUstream_st::add(Work work) {
  require(state().streams.contains(this), "a stream does not exist");
  require(context == current_context(), "a stream is used in another context");
  if (capture) return capture->work.push_back(std::move(work)), CUDA_SUCCESS;
  if (queue.size() == queue_capacity) step();
  queue.push_back(std::move(work));
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  require(flags == CU_STREAM_NON_BLOCKING, "the legacy stream's ordering is not modelled");
  return call(Call::InContext, [&] { state().streams.insert(*stream = new CUstream_st); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call(Call::Release, [&] {
    require(state().streams.erase(stream) == 1, "a stream does not exist");
    delete stream;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  // A real wait reports an error only when the stream has stopped.
  return call(Call::Release, [&] {
    require(!stream->capture, "a stream is waited for while it is captured");
    stream->add([] {});
    while (!stream->queue.empty()) stream->step();
    trim_pools();
    ++state().control.waits;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call(Call::InContext, [&] { (*event = make<CUevent_st>())->is_timed = !(flags & CU_EVENT_DISABLE_TIMING); });
}

CUresult cuEventDestroy(CUevent event) {
  return call(Call::Release, [&] { destroy(event); });
}

/// Only events may name CUDA's default stream. Since all others are non-blocking, it is then a stream like them.
static CUstream or_default(CUstream stream) {
  if (stream) return stream;
  CUstream& own = current_context()->default_stream;
  if (!state().streams.contains(own)) state().streams.insert(own = new CUstream_st);
  return own;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(Call::InContext, [&] {
    stream = or_default(stream);
    if (event->context != stream->context) return CUDA_ERROR_INVALID_HANDLE;
    require(!stream->capture, "events in graphs are not modelled");
    event->stamp = std::make_shared<Stamp>(Stamp{stream});
    return stream->add([stamp = event->stamp] { stamp->time = std::chrono::steady_clock::now(); });
  });
}

/// Each query runs one piece of work, so that a program which polls gets to its end.
CUresult cuEventQuery(CUevent event) {
  return call(Call::InContext, [&] {
    if (event->stamp->time) return CUDA_SUCCESS;
    event->stamp->stream->step();
    return CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call(Call::Release, [&] { event->stamp->reach(); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call(Call::InContext, [&] {
    if (!start->is_timed || !end->is_timed || start->context != end->context) return CUDA_ERROR_INVALID_HANDLE;
    if (!start->stamp->time || !end->stamp->time) return CUDA_ERROR_NOT_READY;
    *milliseconds = std::chrono::duration<float, std::milli>(*end->stamp->time - *start->stamp->time).count();
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return call(Call::InContext, [&] { return or_default(stream)->add([stamp = event->stamp] { stamp->reach(); }); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, "a capture would disturb, or miss, other calls");
  return call(Call::InContext, [&] {
    if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = std::make_unique<CUgraph_st>();
    is_capturing = true;
    return CUDA_SUCCESS;
  });
}

/// If it fails, the capture has ended all the same, and there is no graph.
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  require(std::exchange(is_capturing, false), "this thread began no capture");
  std::unique_ptr<CUgraph_st> made;
  const CUresult result = call(Call::Release, [&] { made = std::move(stream->capture); });
  *graph = result == CUDA_SUCCESS ? made.release() : nullptr;
  return result;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return call(Call::InContext, [&] {
    (*executable = make<CUgraphExec_st>())->work = std::make_shared<std::vector<Work>>(graph->work);
    ++state().control.graphs_made;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call(Call::Release, [&] { delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call(Call::Release, [&] { destroy(executable); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(Call::InContext, [&] {
    if (executable->context != stream->context) return CUDA_ERROR_INVALID_VALUE;
    ++state().control.graphs_queued;
    return stream->add([all = executable->work] {
      for (const Work& work : *all) Work{work}();  // A copy, since work may use itself up.
    });
  });
}
