// A GPU as a Device.
#include "runtime/devices/cuda/cuda_executable.hpp"
#include "runtime/devices/cuda/graph.hpp"
#include "runtime/devices/cuda/queue.hpp"

namespace kc::runtime {
namespace cuda {
namespace {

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

  std::unique_ptr<Queue> make_queue() override {
    acquire();
    return cuda::make_queue(*this, context_);
  }

  std::unique_ptr<DeviceEvent> record_event(Queue* queue) override {
    acquire();
    return make_event(*this, context_, queue);
  }

  std::unique_ptr<Replay> make_replay(const RecordedLaunches& launches) override {
    return cuda::make_replay(context_, launches);
  }

  void release_memory() override {
    if (context_.is_live()) context_.release_memory();
  }

 private:
  Context& context_;  ///< Arrays and exit handlers refer to it, so it is never destroyed.
};

}  // namespace
}  // namespace cuda

int count_cuda_devices() {
  int count = 0;
  cuda::check(cuda::driver().cuDeviceGetCount(&count), "count its GPUs");
  if (count == 0) throw DeviceError("CUDA has no GPU here");
  return count;
}

std::unique_ptr<Device> open_cuda_device(int ordinal) { return std::make_unique<cuda::CudaDevice>(ordinal); }

}  // namespace kc::runtime
