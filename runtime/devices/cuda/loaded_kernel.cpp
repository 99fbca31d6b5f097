#include "runtime/devices/cuda/loaded_kernel.hpp"

#include <fmt/format.h>
#include <kernelc/errors.hpp>

#include <algorithm>
#include <memory_resource>
#include <sstream>

#include "compiler/codegen/cuda/remarks.hpp"
#include "compiler/ir/text.hpp"
#include "runtime/core/device.hpp"
#include "runtime/core/log.hpp"

namespace kc::runtime::cuda {

LoadedKernel::LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation, Body body)
    : context_(context), specialisation_(std::move(specialisation)), body_(body) {
  const CompileTarget& target = context.target();
  const std::string key =
      fmt::format("cuda {} {} nvrtc {} {}", body.number(), target.arch, target.nvrtc->version(), context.description());
  const Specialisation::Built built = specialisation_->fetch(key, [&] {
    const auto& [code, options] = translation();
    return launch_line(translation()) + '\n' +
           target.nvrtc->compile(kc::cuda::emit_source(code, options), target.arch, target.output, options.fast_math);
  });
  cached_ = built.cached;
  if (log_topics().has(ir::Topic::Remarks))
    std::fputs(kc::cuda::remarks_on(translation().body, translation().options.tuned, body.is_proved).c_str(), stderr);

  const std::size_t line_end = built.bytes.find('\n');
  read_launch_line(built.bytes.substr(0, line_end));
  load(built.bytes.substr(line_end + 1), kc::cuda::entry_name(specialisation_->source().name));
}

LoadedKernel::LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation,
                           const PrebuiltBody& prebuilt)
    : context_(context), specialisation_(std::move(specialisation)), prebuilt_(&prebuilt), cached_(true) {
  read_launch_line(prebuilt.launch_line);
  load(prebuilt.cubin, prebuilt.entry);
}

// A string of its own is aligned, and ends in 0 as PTX must.
void LoadedKernel::load(const std::string& image, const std::string& entry) {
  check(driver().cuModuleLoadData(&module_, image.c_str()), "load a kernel");
  const CUresult result = find_function(entry);
  if (result != CUDA_SUCCESS) driver().cuModuleUnload(module_);
  check(result, "load a kernel");
}

LoadedKernel::~LoadedKernel() {
  if (!context_.is_live()) return;
  try {
    const Context::Current current(context_);
    driver().cuModuleUnload(module_);
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call on a broken GPU reports it.
  }
}

CUresult LoadedKernel::find_function(const std::string& entry) {
  CUresult result = driver().cuModuleGetFunction(&function_, module_, entry.c_str());
  if (result == CUDA_SUCCESS)
    result = driver().cuFuncGetAttribute(&stack_bytes_, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function_);
  using enum kc::cuda::Mapping::Kind;
  if (result != CUDA_SUCCESS || mapping_.kind == Groups || mapping_.kind == GridStride) return result;
  int blocks = 0, threads = 0;
  result = driver().cuOccupancyMaxPotentialBlockSize(&blocks, &threads, function_, nullptr, 0,
                                                     static_cast<int>(mapping_.threads));
  mapping_.threads = std::max(static_cast<unsigned>(threads), kc::cuda::warp_size);
  return result;
}

const Translation& LoadedKernel::translation() const {
  std::call_once(translated_, [&] {
    translation_ = prebuilt_ ? Translation{ir::parse(prebuilt_->code), {}}
                             : translate(specialisation_->checked(), specialisation_->choices(), body_);
  });
  return translation_;
}

void LoadedKernel::read_launch_line(const std::string& text) {
  std::istringstream line(text);
  line.imbue(std::locale::classic());  // Another may take spaces for thousands separators.
  std::size_t kind = 0, bins = 0;
  line >> kind >> mapping_.width >> mapping_.threads >> mapping_.max_blocks >> bins;
  mapping_.processors = context_.capabilities().processors;
  mapping_.kind = static_cast<kc::cuda::Mapping::Kind>(kind);
  bins_.resize(bins);
  for (auto& [slot, size] : bins_) line >> slot >> size;
  for (std::size_t slot = 0; line >> slot;) slots_.push_back(slot);
}

void LoadedKernel::launch(const Launch& launch, kc::cuda::LaunchParameter parameter, CUstream stream) const {
  for (std::size_t i = 0; i < bins_.size(); ++i) {
    const ArrayArgument& array = *std::ranges::find(launch.arrays, bins_[i].first, &ArrayArgument::slot);
    parameter.bins[i] = (array.end - array.begin) / bins_[i].second;
  }
  // The driver reads as many bytes as each parameter has, and a slot holds its low bytes first.
  std::array<std::byte, 1024> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<void*> parameters(&memory);
  parameters.reserve(slots_.size() + 1);
  for (const std::size_t slot : slots_) parameters.push_back(&launch.slots[slot]);
  parameters.push_back(&parameter);
  const auto queue = [&](const kc::cuda::Grid& grid) {
    check(driver().cuLaunchKernel(function_, grid.blocks[0], grid.blocks[1], grid.blocks[2], grid.threads[0],
                                  grid.threads[1], grid.threads[2], 0, stream, parameters.data(), nullptr),
          "launch a kernel");
  };
  kc::cuda::for_each_grid(mapping_, launch.shape, parameter, std::ref(queue));
}

}  // namespace kc::runtime::cuda
