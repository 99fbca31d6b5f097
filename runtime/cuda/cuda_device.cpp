// A GPU as a Device.
#include "runtime/cuda/guard.hpp"
#include "runtime/cuda/launch_memory.hpp"
#include "runtime/cuda/program.hpp"
#include "runtime/cuda/shutdown.hpp"

namespace kc::runtime {
namespace cuda {
namespace {

class CudaVersion final : public Version {
 public:
  CudaVersion(Context& context, std::shared_ptr<const Specialisation> specialisation)
      : context_(context), specialisation_(std::move(specialisation)), guard_(*specialisation_) {}

  void run(const Launch& launch) override {
    if (!context_.is_live() && !is_forked()) return after_shutdown().run(launch);
    const Context::Current current(context_);
    Stream& stream = context_.own_stream();
    stream.throw_fault();
    LaunchMemory memory(launch, specialisation_->source(), stream);
    stream.launch(program(guard_.passes(launch) ? Body::Proved : Body::Checked), launch);
    memory.finish();
  }

 private:
  /// Each body is compiled when a launch first needs it. Most versions only ever need the proved one.
  std::shared_ptr<const Program> program(Body body) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Program>& program = programs_[static_cast<std::size_t>(body)];
    if (program) return program;
    const bool is_first = !programs_[0] && !programs_[1];
    program = std::make_shared<Program>(context_, specialisation_, body);
    if (is_first) specialisation_->log(context_.name(), program->was_cached());
    return program;
  }

  /// A static destructor may launch after CUDA has shut down.
  Version& after_shutdown() {
    const std::lock_guard lock(mutex_);
    if (!interpreted_) interpreted_ = find_device("interpreter").compile(specialisation_);
    return *interpreted_;
  }

  Context& context_;
  std::shared_ptr<const Specialisation> specialisation_;
  Guard guard_;

  std::mutex mutex_;  ///< Guards what follows.
  std::array<std::shared_ptr<const Program>, 2> programs_;
  std::unique_ptr<Version> interpreted_;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : context_(*new Context(ordinal)) { close_at_exit(context_); }

  std::string name() const override { return context_.name(); }
  std::string description() const override { return context_.description(); }

  int warp_size() const override { return 32; }

  std::unique_ptr<Version> compile(std::shared_ptr<const Specialisation> specialisation) override {
    return std::make_unique<CudaVersion>(context_, std::move(specialisation));
  }

  void sync() override {
    Stream* stream = context_.find_stream();
    if (!stream) return;
    if (context_.is_live()) stream->finish();
    stream->throw_fault();
  }

 private:
  Context& context_;  ///< Arrays and exit handlers refer to it, so it is never destroyed.
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Device> open_cuda_device(int ordinal) { return std::make_unique<cuda::CudaDevice>(ordinal); }

}  // namespace kc::runtime
