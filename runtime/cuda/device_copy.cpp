#include "runtime/cuda/device_copy.hpp"

#include <kernelc/errors.hpp>

#include <algorithm>
#include <unordered_set>

namespace kc::runtime::cuda {
namespace {

using detail::Access;

struct Registry {
  std::mutex mutex;
  std::unordered_set<DeviceCopy*> copies;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

DeviceCopy& DeviceCopy::of(Buffer& buffer, Stream& stream) {
  auto* copy = dynamic_cast<DeviceCopy*>(buffer.mirror.get());
  if (copy && &copy->memory_.stream().context() == &stream.context()) return *copy;
  if (buffer.mirror) buffer.mirror->release_to_host(buffer, Access::Write);
  buffer.mirror = std::make_unique<DeviceCopy>(buffer, stream);
  return static_cast<DeviceCopy&>(*buffer.mirror);
}

void DeviceCopy::bring_all_home(const Context& context) {
  const std::lock_guard lock(registry().mutex);
  for (DeviceCopy* copy : registry().copies) {
    const std::unique_lock buffer_lock(copy->buffer_.mutex, std::try_to_lock);
    if (buffer_lock && &copy->memory_.stream().context() == &context) copy->download();
  }
}

DeviceCopy::DeviceCopy(Buffer& buffer, Stream& stream)
    : buffer_(buffer), memory_(stream, buffer.size), change_(stream.mark()), uses_{change_} {
  const std::lock_guard lock(registry().mutex);
  registry().copies.insert(this);
}

DeviceCopy::~DeviceCopy() {
  if (is_forked()) return;
  {
    const std::lock_guard lock(registry().mutex);
    registry().copies.erase(this);
  }
  Stream& last = memory_.stream();
  last.context().clean_up([&] {
    transfer_.wait();
    for (const Mark& use : uses_) last.follow(use);  // The memory is freed behind them.
  });
}

CUdeviceptr DeviceCopy::prepare(Stream& stream, bool writes, std::string_view user, std::string writer) {
  stream.follow(change_);
  if (writes || device_is_stale_)
    for (const Mark& use : uses_) stream.follow(use);
  if (writes) writer_ = std::move(writer);
  if (!device_is_stale_) return memory_.address();

  // Even a kernel that only writes needs the old bytes: it may leave any of them alone.
  if (buffer_.content == Buffer::Content::Data) {
    stream.upload(memory_.address(), buffer_.host, buffer_.size, user);
    transfer_ = stream.mark();
  } else if (buffer_.content == Buffer::Content::Zeros) {
    check(driver().cuMemsetD8Async(memory_.address(), 0, buffer_.size, stream.handle()), "clear an array");
  }
  device_is_stale_ = false;
  change_ = stream.mark();
  record(change_, false);
  return memory_.address();
}

void DeviceCopy::record(Mark mark, bool writes) {
  std::erase_if(uses_, [&](const Mark& use) { return writes || use.stream == mark.stream; });
  uses_.push_back(mark);
  memory_.move_to(*mark.stream);
  if (writes) {
    change_ = mark;
    host_is_stale_ = true;
    buffer_.content = Buffer::Content::Data;
  }
  buffer_.host_access = host_is_stale_ ? Access::None : Access::Read;
}

void DeviceCopy::download() {
  if (!host_is_stale_) return;
  Stream& stream = *change_.stream;
  const Context::Current current(stream.context());
  stream.download(buffer_.host, memory_.address(), buffer_.size, writer_);
  transfer_ = stream.mark();  // Should the wait fail, the host's bytes are still in use.
  transfer_.wait();
  host_is_stale_ = false;
}

void DeviceCopy::release_to_host(Buffer&, Access access) {
  download();
  change_.stream->throw_fault(change_.number);
  if (access != Access::Write) return;
  for (const Mark& use : uses_) use.wait();
  for (const Mark& use : uses_) use.stream->throw_fault(use.number);
  device_is_stale_ = true;
}

}  // namespace kc::runtime::cuda
