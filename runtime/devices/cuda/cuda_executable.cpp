#include "runtime/devices/cuda/cuda_executable.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/devices/cuda/launch_memory.hpp"
#include "runtime/system/log.hpp"

namespace kc::runtime::cuda {
namespace {

/// Whether compiling for `wanted` would give nothing better.
bool is_as_good(const Prebuilt& prebuilt, const Assumptions& wanted, const ir::Module& source) {
  if (prebuilt.abi < abi_version) return false;
  const Assumptions& own = prebuilt.assumptions;
  for (std::size_t i = 0; i < source.arguments.size(); ++i)
    if (source.arguments[i].role == ir::Role::Constant && !own.bindings.arguments[i]) return false;
  return prebuilt.candidates.conditions.proof && own.fast_math == wanted.fast_math &&
         own.bindings.unchecked == wanted.bindings.unchecked;
}

}  // namespace

CudaExecutable::CudaExecutable(Context& context, std::shared_ptr<const Specialisation> specialisation)
    : context_(context), specialisation_(std::move(specialisation)) {
  if (!specialisation_->prebuilt()) return;
  const Assumptions& wanted = specialisation_->assumptions();
  const bool has_nvrtc = context.target().nvrtc;
  for (const PrebuiltCode& code : *specialisation_->prebuilt()) {
    std::optional<Prebuilt> prebuilt = Prebuilt::read(code, specialisation_->source());
    if (!prebuilt || !runs_on(prebuilt->architecture, context.capabilities().compute_capability) ||
        !serves(prebuilt->assumptions, wanted) ||
        (has_nvrtc && !is_as_good(*prebuilt, wanted, specialisation_->source())))
      continue;
    // With NVRTC, only the very variant that would be compiled will do. Without it, the best that is there does.
    std::erase_if(prebuilt->candidates.ranked, [&](const schedule::Candidate& candidate) {
      return !has_nvrtc && std::ranges::count(prebuilt->variants, candidate.steps, &PrebuiltVariant::steps) == 0;
    });
    substitutes_.push_back({std::move(*prebuilt)});
  }
  std::ranges::sort(substitutes_, std::greater(), [](const Substitute& substitute) {
    const Assumptions& own = substitute.prebuilt.assumptions;
    const bool keeps_domains = !own.fast_math || substitute.prebuilt.abi > 3;
    return std::tuple(keeps_domains, own.disjoint,
                      -std::ranges::count(own.bindings.arguments, std::optional<ir::Bits>()), own.fast_math,
                      substitute.prebuilt.architecture);
  });
}

void CudaExecutable::run(const Launch& launch) {
  const Context::Current current(context_);
  Stream& stream = stream_of(context_, launch.queue);
  stream.throw_fault(Stream::everything);
  LaunchMemory memory(launch, specialisation_->source(), stream);
  const std::shared_ptr<const LoadedKernel> kernel = variant_for(launch);
  memory.add_tables(*kernel);
  stream.launch(kernel, launch);
  memory.finish();
}

template <class Source>
std::shared_ptr<const LoadedKernel> CudaExecutable::load(const Source& source) {
  ir::walk(specialisation_->source(), [&](const ir::Node& node) {
    if (node.op == ir::Op::Print) context_.make_room_for_printing();
  });
  auto kernel = std::make_shared<const LoadedKernel>(context_, specialisation_, source);
  if (!std::exchange(has_loaded_, true)) specialisation_->log(context_.name(), kernel->was_cached());
  return kernel;
}

std::shared_ptr<const LoadedKernel> CudaExecutable::prebuilt_variant_for(const Launch& launch) {
  const schedule::Policy policy = context_.target().nvrtc ? Scheduler::policy_for(DeviceKind::Gpu) : schedule::Policy{};
  for (auto& [prebuilt, loaded] : substitutes_) {
    const std::optional<Schedule> chosen =
        choose(specialisation_->source(), prebuilt.candidates, {.kind = DeviceKind::Gpu}, launch.facts(), policy);
    if (!chosen) continue;
    const auto variant = std::ranges::find(prebuilt.variants, chosen->steps, &PrebuiltVariant::steps);
    if (variant == prebuilt.variants.end()) continue;
    std::shared_ptr<const LoadedKernel>& kernel = loaded[{chosen->steps, 0}];
    try {
      if (!kernel) kernel = load(*variant);
      return kernel;
    } catch (const DeviceError&) {  // The driver may be older than the NVRTC that made the cubin.
      if (!context_.target().nvrtc) throw;
    }
    substitutes_.clear();
    break;
  }
  return nullptr;
}

std::shared_ptr<const LoadedKernel> CudaExecutable::variant_for(const Launch& launch) {
  std::shared_ptr<const LoadedKernel> kernel = find_variant(launch);
  context_.reserve_stacks(kernel->stack_bytes());
  return kernel;
}

std::shared_ptr<const LoadedKernel> CudaExecutable::find_variant(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  if (auto kernel = prebuilt_variant_for(launch)) return kernel;
  if (!context_.target().nvrtc)
    throw DeviceError(fmt::format("cannot compile {} for {} without NVRTC, and {}",
                                  describe_kernel(launch.name, specialisation_->source()), context_.description(),
                                  specialisation_->prebuilt()
                                      ? "its module has no cubin for that GPU and these Consts: see --arch and --const"
                                      : "it is in no module"));
  if (!scheduler_) scheduler_.emplace(*specialisation_, Target{.kind = DeviceKind::Gpu});
  const Schedule chosen = scheduler_->choose(launch.facts());
  std::shared_ptr<const LoadedKernel>& kernel = loaded_[{chosen.steps, chosen.unrolled_extent}];
  if (!kernel) kernel = load(chosen);
  return kernel;
}

}  // namespace kc::runtime::cuda
