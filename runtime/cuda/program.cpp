#include "runtime/cuda/program.hpp"

#include <fmt/format.h>
#include <kernelc/errors.hpp>

#include <sstream>

#include "compiler/cuda/emit.hpp"
#include "runtime/device.hpp"

namespace kc::runtime::cuda {

Program::Program(const Context& context, std::shared_ptr<const Specialisation> specialisation, Body body)
    : context_(context), specialisation_(std::move(specialisation)), body_(body) {
  const Target& target = context.target();
  const std::string key = fmt::format("cuda {} {} nvrtc {} {}", body == Body::Proved ? "proved" : "checked",
                                      target.arch, target.nvrtc->version(), context.description());
  const Specialisation::Built built = specialisation_->fetch(key, [&] { return build(); });
  cached_ = built.cached;

  const std::size_t line_end = built.bytes.find('\n');
  std::istringstream line(built.bytes.substr(0, line_end));
  for (std::size_t slot = 0; line >> slot;) slots_.push_back(slot);
  const std::string image = built.bytes.substr(line_end + 1);  // A copy is aligned, and ends in 0 as PTX must.

  check(driver().cuModuleLoadData(&module_, image.c_str()), "load a kernel");
  const std::string entry = kc::cuda::entry_name(specialisation_->source().name);
  const CUresult result = driver().cuModuleGetFunction(&function_, module_, entry.c_str());
  if (result != CUDA_SUCCESS) driver().cuModuleUnload(module_);
  check(result, "load a kernel");
}

Program::~Program() {
  if (!context_.is_live()) return;
  try {
    const Context::Current current(context_);
    driver().cuModuleUnload(module_);
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call on a broken GPU reports it.
  }
}

const ir::Module& Program::body() const {
  return body_ == Body::Proved ? specialisation_->proved(passes::Proof::Launch).body : specialisation_->checked();
}

/// A line with the slots, then the image.
std::string Program::build() const {
  const Choices& choices = specialisation_->choices();
  const Target& target = context_.target();
  const std::string source =
      kc::cuda::emit_source(body(), {choices.fast_math, choices.disjoint, specialisation_->source().name});
  return fmt::format("{}\n", fmt::join(kc::cuda::parameters_of(body()), " ")) +
         target.nvrtc->compile(source, target.arch, target.output, choices.fast_math);
}

void Program::launch(const Launch& launch, kc::cuda::LaunchParameter parameter, CUstream stream) const {
  std::ranges::copy(launch.shape, parameter.extent.begin());
  // The driver reads as many bytes as each parameter has, and a slot holds its low bytes first.
  std::vector<void*> parameters;
  parameters.reserve(slots_.size() + 1);
  for (const std::size_t slot : slots_) parameters.push_back(&launch.slots[slot]);
  parameters.push_back(&parameter);
  kc::cuda::for_each_grid(launch.shape, [&](const kc::cuda::Grid& grid) {
    parameter.origin = grid.origin;
    check(driver().cuLaunchKernel(function_, grid.blocks[0], grid.blocks[1], grid.blocks[2], grid.threads[0],
                                  grid.threads[1], grid.threads[2], 0, stream, parameters.data(), nullptr),
          "launch a kernel");
  });
}

}  // namespace kc::runtime::cuda
