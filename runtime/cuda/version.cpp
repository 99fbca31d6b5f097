#include "runtime/cuda/version.hpp"

#include <algorithm>

#include "runtime/cuda/launch_memory.hpp"
#include "runtime/cuda/queue.hpp"

namespace kc::runtime::cuda {

void CudaVersion::run(const Launch& launch) {
  const Context::Current current(context_);
  Stream& stream = stream_of(context_, launch.queue);
  stream.throw_fault(Stream::everything);
  LaunchMemory memory(launch, specialisation_->source(), stream);
  stream.launch(program_for(launch), launch);
  memory.finish();
}

std::shared_ptr<const Program> CudaVersion::program_for(const Launch& launch) {
  const Body body = guard_.choose(launch);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Program>& program = programs_[body.number()];
  if (program) return program;
  const bool is_first = std::ranges::count(programs_, nullptr) == Body::count;
  ir::walk(specialisation_->source(), [&](const ir::Node& node) {
    if (node.op == ir::Op::Print) context_.make_room_for_printing();
  });
  program = std::make_shared<Program>(context_, specialisation_, body);
  if (is_first) specialisation_->log(context_.name(), program->was_cached());
  return program;
}

}  // namespace kc::runtime::cuda
