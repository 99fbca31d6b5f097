// A GPU's side of kc::Stream and kc::Event.
#pragma once
#include "runtime/core/queue.hpp"
#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {

// Once CUDA has shut down, launches have run when they return, and these give what serves for that.
std::unique_ptr<Queue> make_queue(Device& device, Context& context);
std::unique_ptr<DeviceEvent> make_event(Device& device, Context& context, Queue* queue);

/// Null unless the queue is a GPU's.
Stream* find_stream(Queue& queue);

/// The stream behind a queue of the context's device, or for null the calling thread's own. The context is live.
Stream& stream_of(Context& context, Queue* queue);

}  // namespace kc::runtime::cuda
