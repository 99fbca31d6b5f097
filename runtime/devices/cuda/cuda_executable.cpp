#include "runtime/devices/cuda/cuda_executable.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include <algorithm>

#include "runtime/core/log.hpp"
#include "runtime/devices/cuda/launch_memory.hpp"
#include "runtime/devices/cuda/queue.hpp"

namespace kc::runtime::cuda {
namespace {

/// Whether compiling for `wanted` would give nothing better.
bool is_as_good(const Prebuilt& prebuilt, const Choices& wanted, const ir::Module& source) {
  if (prebuilt.abi < abi_version) return false;
  const Choices& own = prebuilt.choices;
  for (std::size_t i = 0; i < source.arguments.size(); ++i)
    if (source.arguments[i].role == ir::Role::Constant && !own.bindings.arguments[i]) return false;
  return !prebuilt.guard.empty() && own.fast_math == wanted.fast_math &&
         own.bindings.unchecked == wanted.bindings.unchecked;
}

}  // namespace

CudaExecutable::CudaExecutable(Context& context, std::shared_ptr<const Specialisation> specialisation)
    : context_(context), specialisation_(std::move(specialisation)) {
  if (!specialisation_->prebuilt()) return;
  const Choices& choices = specialisation_->choices();
  for (const Prebuilt& prebuilt : *specialisation_->prebuilt()) {
    if (!runs_on(prebuilt.architecture, context.capabilities().compute_capability) || !prebuilt.serves(choices) ||
        (context.target().nvrtc && !is_as_good(prebuilt, choices, specialisation_->source())))
      continue;
    candidates_.push_back({&prebuilt, prebuilt.guard.empty() ? std::nullopt : std::optional(Guard(prebuilt.guard))});
  }
  std::ranges::sort(candidates_, std::greater(), [](const Candidate& candidate) {
    const Choices& own = candidate.prebuilt->choices;
    const bool keeps_domains = !own.fast_math || candidate.prebuilt->abi > 3;
    return std::tuple(keeps_domains, own.disjoint,
                      -std::ranges::count(own.bindings.arguments, std::optional<ir::Bits>()), own.fast_math,
                      candidate.prebuilt->architecture);
  });
}

void CudaExecutable::run(const Launch& launch) {
  const Context::Current current(context_);
  Stream& stream = stream_of(context_, launch.queue);
  stream.throw_fault(Stream::everything);
  LaunchMemory memory(launch, specialisation_->source(), stream);
  stream.launch(program_for(launch), launch);
  memory.finish();
}

template <class Source>
std::shared_ptr<const LoadedKernel> CudaExecutable::load(const Source& source) {
  ir::walk(specialisation_->source(), [&](const ir::Node& node) {
    if (node.op == ir::Op::Print) context_.make_room_for_printing();
  });
  auto program = std::make_shared<const LoadedKernel>(context_, specialisation_, source);
  if (!std::exchange(has_loaded_, true)) specialisation_->log(context_.name(), program->was_cached());
  return program;
}

// With NVRTC, only the very body that the guard picks will do. Without it, one with fewer tunings does.
std::shared_ptr<const LoadedKernel> CudaExecutable::prebuilt_program_for(const Launch& launch) {
  for (Candidate& candidate : candidates_) {
    const std::size_t wanted = candidate.guard ? candidate.guard->choose(launch).number() : 0;
    const PrebuiltBody* best = nullptr;
    for (const PrebuiltBody& body : candidate.prebuilt->bodies)
      if ((context_.target().nvrtc ? body.number : body.number | wanted) == wanted &&
          (!best || body.number > best->number))
        best = &body;
    if (!best) continue;
    std::shared_ptr<const LoadedKernel>& program = candidate.programs[best->number];
    try {
      return program ? program : program = load(*best);
    } catch (const DeviceError&) {  // The driver may be older than the NVRTC that made the cubin.
      if (!context_.target().nvrtc) throw;
    }
    candidates_.clear();
    break;
  }
  return nullptr;
}

std::shared_ptr<const LoadedKernel> CudaExecutable::program_for(const Launch& launch) {
  std::shared_ptr<const LoadedKernel> program = find_program(launch);
  context_.reserve_stacks(program->stack_bytes());
  return program;
}

std::shared_ptr<const LoadedKernel> CudaExecutable::find_program(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  if (auto program = prebuilt_program_for(launch)) return program;
  if (!context_.target().nvrtc)
    throw DeviceError(fmt::format("cannot compile {} for {} without NVRTC, and {}",
                                  describe_kernel(launch.name, specialisation_->source()), context_.description(),
                                  specialisation_->prebuilt()
                                      ? "its module has no cubin for that GPU and these Consts: see --arch and --const"
                                      : "it is in no module"));
  const auto choose = [&](int whole_row) {
    return guards_.try_emplace(whole_row, *specialisation_, whole_row).first->second.choose(launch);
  };
  Body body = choose(0);
  if (body.tunings.whole_row) body = choose(body.tunings.whole_row);
  std::shared_ptr<const LoadedKernel>& program = programs_[body.number()];
  return program ? program : program = load(body);
}

}  // namespace kc::runtime::cuda
