// Stream, Event and Graph: the handles, over what each device gives.
#include <fmt/core.h>
#include <kernelc/errors.hpp>
#include <kernelc/stream.hpp>

#include "runtime/core/recording.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {

using runtime::InRuntime;

namespace {

/// The last handle may give something back to a driver.
template <class T>
std::shared_ptr<T> share(std::unique_ptr<T> object) {
  return {object.release(), [](T* last) {
            const InRuntime inside;
            delete last;
          }};
}

}  // namespace

Stream::Stream(const Device& device) {
  const InRuntime inside;
  queue_ = share(device.implementation().make_queue());
}

Device Stream::device() const { return Device(queue_->device()); }

void Stream::sync() const {
  const InRuntime inside;
  queue_->sync();
}

void Stream::wait(const Event& event) const {
  const InRuntime inside;
  queue_->wait(event.implementation());
}

Event::Event(const Device& device) {
  const InRuntime inside;
  event_ = share(device.implementation().record_event(nullptr));
}

Event::Event(const Stream& stream) {
  const InRuntime inside;
  event_ = share(stream.implementation().device().record_event(&stream.implementation()));
}

bool Event::is_done() const {
  const InRuntime inside;
  return event_->is_done();
}

void Event::sync() const {
  const InRuntime inside;
  event_->sync();
}

double Event::seconds_since(const Event& earlier) const {
  const InRuntime inside;
  if (&earlier.event_->device() != &event_->device())
    throw DeviceError(fmt::format("cannot time from an event of {} to one of {}: each device has its own clock",
                                  earlier.event_->device().name(), event_->device().name()));
  earlier.sync();
  sync();
  return event_->seconds_since(*earlier.event_);
}

Graph::Graph(void (*call)(void*), void* launches) {
  runtime::Recorder recorder;
  call(launches);
  const InRuntime inside;
  inside.run([&] { recording_ = share(recorder.finish()); });
}

std::size_t Graph::size() const { return recording_ ? recording_->size() : 0; }

void Graph::replay() const {
  if (recording_) recording_->replay(nullptr);
}

void Graph::replay(const Stream& stream) const {
  if (recording_) recording_->replay(&stream.implementation());
}

}  // namespace kc
