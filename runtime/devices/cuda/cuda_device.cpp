// A GPU as a Device, with its side of kc::Stream and kc::Event.
#include "runtime/devices/cuda/cublas.hpp"
#include "runtime/devices/cuda/cuda_executable.hpp"
#include "runtime/devices/cuda/graph.hpp"

namespace kc::runtime {
namespace cuda {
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

class CudaQueue final : public Queue, detail::NonCopyable {
 public:
  CudaQueue(Device& device, Context& context) : Queue(device), stream(context.take_stream(std::thread::id())) {}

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

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : context_(*new Context(ordinal)) {}

  std::string name() const override { return context_.name(); }
  std::string description() const override { return context_.description(); }
  Capabilities capabilities() const override { return context_.capabilities(); }

  DeviceKind kind() const override { return DeviceKind::Gpu; }
  bool runs_copies() const override { return context_.target().nvrtc; }
  void bind(transforms::Bindings& bindings) const override { bindings.warp_size = ir::warp_size; }

  void acquire() override { context_.open(); }

  std::unique_ptr<Executable> compile(std::shared_ptr<const Specialisation> specialisation) override {
    acquire();
    return std::make_unique<CudaExecutable>(context_, std::move(specialisation));
  }

  void sync() override {
    std::vector<Stream*> used = context_.streams();
    std::erase_if(used, [&](Stream* stream) { return stream != context_.find_stream() && !stream->has_guest(); });
    if (context_.is_live())
      for (Stream* stream : used) stream->finish();
    for (Stream* stream : used) stream->throw_fault(Stream::everything);
  }

  // Once CUDA has shut down, launches have run when they return, so the base classes serve as queues and events.
  std::unique_ptr<Queue> make_queue() override {
    acquire();
    if (context_.is_closed()) return Device::make_queue();
    const Context::Current current(context_);
    return std::make_unique<CudaQueue>(*this, context_);
  }

  std::unique_ptr<DeviceEvent> record_event(Queue* queue) override {
    acquire();
    if (context_.is_closed()) return Device::record_event(queue);
    const Context::Current current(context_);
    Stream& stream = stream_of(context_, queue);
    stream.follow_borrowed();
    return std::make_unique<CudaEvent>(*this, stream);
  }

  std::unique_ptr<Replay> make_replay(const RecordedLaunches& launches) override {
    return cuda::make_replay(context_, launches);
  }

  bool multiply(const MatrixProduct& product, Queue* queue) override {
    acquire();
    return context_.is_live() && multiply_with_cublas(context_, product, queue);
  }

  void release_memory() override {
    if (context_.is_live()) context_.release_memory();
  }

 private:
  Context& context_;  ///< Arrays and exit handlers refer to it, so it is never destroyed.
};

}  // namespace

Stream* find_stream(Queue& queue) {
  auto* found = dynamic_cast<CudaQueue*>(&queue);
  return found ? &found->stream : nullptr;
}

Stream& stream_of(Context& context, Queue* queue) {
  return queue ? static_cast<CudaQueue*>(queue)->stream : context.own_stream();
}

}  // namespace cuda

int count_cuda_devices() {
  int count = 0;
  cuda::check(cuda::driver().cuDeviceGetCount(&count), "count its GPUs");
  if (count == 0) throw DeviceError("CUDA has no GPU here");
  return count;
}

std::unique_ptr<Device> open_cuda_device(int ordinal) { return std::make_unique<cuda::CudaDevice>(ordinal); }

}  // namespace kc::runtime
