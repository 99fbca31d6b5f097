#include "runtime/devices/cuda/queue.hpp"

namespace kc::runtime::cuda {
namespace {

class CudaEvent final : public DeviceEvent {
 public:
  CudaEvent(Device& device, Stream& stream)
      : DeviceEvent(device), mark_(stream.mark()), event_(stream.context(), stream.handle()) {}

  bool is_done() const override {
    if (mark_.stream->has_passed(mark_.number)) return true;
    const Context::Current current(context());
    const CUresult result = driver().cuEventQuery(event_.handle());
    if (result != CUDA_ERROR_NOT_READY) check(result, "look at an event");
    return result == CUDA_SUCCESS;
  }

  void sync() const override {
    if (!context().is_closed()) {
      const Context::Current current(context());
      const trace::Span waiting("wait", "wait", context().name());
      check(driver().cuEventSynchronize(event_.handle()), "finish its work");
      mark_.stream->settle(mark_.number);
    }
    mark_.stream->throw_fault(mark_.number);
  }

  double seconds_since(const DeviceEvent& earlier) const override {
    return event_.seconds_since(static_cast<const CudaEvent&>(earlier).event_);
  }

  void hold_back(Stream& stream) const {
    const Context::Current current(context());
    stream.follow(mark_, event_.handle());
  }

 private:
  Context& context() const { return mark_.stream->context(); }

  Mark mark_;
  DriverEvent event_;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(Device& device, Context& context) : Queue(device), stream(context.take_stream(std::thread::id())) {}
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  /// Its work goes on, and a fault there stays for whoever waits.
  ~CudaQueue() override {
    stream.context().clean_up([&] { stream.follow_borrowed(); });
    stream.borrow(std::nullopt);
    stream.let_go();
  }

  void sync() override {
    if (!stream.context().is_closed()) {
      stream.follow_borrowed();
      stream.finish();
    }
    stream.throw_fault(Stream::everything);
  }

  void wait(const DeviceEvent& event) override {
    if (&event.device() != &device() || stream.context().is_closed()) return event.sync();
    static_cast<const CudaEvent&>(event).hold_back(stream);
    stream.lead_borrowed();
  }

  Stream& stream;
};

}  // namespace

std::unique_ptr<Queue> make_queue(Device& device, Context& context) {
  if (context.is_closed()) return std::make_unique<Queue>(device);
  const Context::Current current(context);
  return std::make_unique<CudaQueue>(device, context);
}

std::unique_ptr<DeviceEvent> make_event(Device& device, Context& context, Queue* queue) {
  if (context.is_closed()) return std::make_unique<DeviceEvent>(device);
  const Context::Current current(context);
  Stream& stream = stream_of(context, queue);
  stream.follow_borrowed();
  return std::make_unique<CudaEvent>(device, stream);
}

Stream* find_stream(Queue& queue) {
  auto* found = dynamic_cast<CudaQueue*>(&queue);
  return found ? &found->stream : nullptr;
}

Stream& stream_of(Context& context, Queue* queue) {
  return queue ? static_cast<CudaQueue*>(queue)->stream : context.own_stream();
}

}  // namespace kc::runtime::cuda
