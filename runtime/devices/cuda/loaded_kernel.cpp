#include "runtime/devices/cuda/loaded_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory_resource>

#include "compiler/codegen/cuda/emit.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/schedule/remarks.hpp"
#include "runtime/system/log.hpp"

namespace kc::runtime::cuda {

constexpr Target gpu{.kind = DeviceKind::Gpu};

LoadedKernel::LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation,
                           const Schedule& schedule)
    : context_(context), specialisation_(std::move(specialisation)), schedule_(schedule) {
  const CompileTarget& target = context.target();
  const ir::Module& source = specialisation_->source();
  const std::string key = fmt::format("cuda {} {} nvrtc {} {}", schedule.key(), target.arch, target.nvrtc->version(),
                                      context.description());
  const Specialisation::Built built = specialisation_->fetch(key, [&] {
    const Assumptions& assumed = specialisation_->assumptions();
    const std::string code = kc::cuda::emit_source(
        body(),
        {.fast_math = assumed.fast_math, .disjoint = assumed.disjoint, .entry = source.name, .line_info = true});
    ir::ByteWriter out;
    kc::cuda::describe_launch(body()).write(out);
    return out.bytes + target.nvrtc->compile(code, target.arch, target.output, assumed.fast_math);
  });
  cached_ = built.cached;
  if (log_topics().has(ir::Topic::Remarks))
    std::fputs(remarks_on(lowered(), gpu, schedule, specialisation_->name()).c_str(), stderr);
  ir::ByteReader in{built.bytes};
  record_ = kc::cuda::LaunchRecord::read(in, source.arguments.size());
  load(std::string(in.rest), kc::cuda::entry_name(source.name));
}

LoadedKernel::LoadedKernel(const Context& context, std::shared_ptr<const Specialisation> specialisation,
                           const PrebuiltVariant& prebuilt)
    : context_(context),
      specialisation_(std::move(specialisation)),
      prebuilt_code_(prebuilt.code),
      cached_(true),
      record_(prebuilt.launch) {
  load(std::string(prebuilt.cubin), std::string(prebuilt.entry));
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
  record_.mapping.processors = context_.capabilities().processors;
  CUresult result = driver().cuModuleGetFunction(&function_, module_, entry.c_str());
  if (result == CUDA_SUCCESS)
    result = driver().cuFuncGetAttribute(&stack_bytes_, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function_);
  using enum kc::cuda::Mapping::Scheme;
  if (result != CUDA_SUCCESS || record_.mapping.has_block_for_each() || record_.mapping.kind == GridStride)
    return result;
  int blocks = 0, threads = 0;
  result = driver().cuOccupancyMaxPotentialBlockSize(&blocks, &threads, function_, nullptr, 0,
                                                     static_cast<int>(record_.mapping.threads));
  record_.mapping.threads = std::max(static_cast<unsigned>(threads), unsigned{ir::warp_size});
  return result;
}

const schedule::Lowered& LoadedKernel::lowered() const {
  std::call_once(is_lowered_, [&] {
    lowered_ = prebuilt_code_.empty() ? lower(*specialisation_, gpu, schedule_).value()
                                      : schedule::Lowered{.body = ir::parse(prebuilt_code_)};
  });
  return lowered_;
}

void LoadedKernel::launch(const Launch& launch, kc::cuda::LaunchParameter parameter, CUstream stream) const {
  for (std::size_t i = 0; i < record_.privatised.size(); ++i) {
    const auto [slot, element_bytes] = record_.privatised[i];
    parameter.privatised.at(i) = std::ranges::find(launch.arrays, slot, &ArrayArgument::slot)->bytes() / element_bytes;
  }

  // The driver reads as many bytes as each parameter has, and a slot holds its low bytes first.
  std::array<std::byte, 1024> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<void*> parameters(&memory);
  parameters.reserve(record_.slots.size() + 1);
  for (const std::size_t slot : record_.slots)
    parameters.push_back(takes_by_value(slot) ? std::bit_cast<void*>(launch.slots[slot]) : &launch.slots[slot]);
  parameters.push_back(&parameter);
  const auto queue = [&](const kc::cuda::Grid& grid) {
    check(driver().cuLaunchKernel(function_, grid.blocks[0], grid.blocks[1], grid.blocks[2], grid.threads[0],
                                  grid.threads[1], grid.threads[2], 0, stream, parameters.data(), nullptr),
          "launch a kernel");
  };
  kc::cuda::for_each_grid(record_.mapping, launch.shape, parameter, std::ref(queue));
}

}  // namespace kc::runtime::cuda
