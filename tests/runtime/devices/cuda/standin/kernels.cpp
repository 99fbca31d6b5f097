// The stand-in's modules and launches.
#include <bit>
#include <cstring>
#include <list>

#include "tests/runtime/devices/cuda/standin/cublas.hpp"
#include "tests/runtime/devices/cuda/standin/image.hpp"
#include "tests/runtime/devices/cuda/standin/state.hpp"

using namespace kc::standin;

struct CUfunc_st {
  CUmodule module;
  ptx::Program program;
  Resources resources = {};
};

struct CUmod_st : Counted {
  CUcontext context;
  std::shared_ptr<const Image> image;
  std::list<CUfunc_st> functions = {};
  std::shared_ptr<int> token = std::make_shared<int>();  ///< Shared by each launch that is queued or in a graph.
};

namespace {

using ptx::Triple;

std::shared_ptr<const Image>& last_image() {
  static auto& kept = *new std::shared_ptr<const Image>;  // Kernels run from exit handlers too.
  return kept;
}

template <class Work>
void end_process_on_error(const Work& work) {
  try {
    work();
  } catch (const ptx::Error& error) {
    require(false, error.what());
  }
}

bool is_within_limits(const Triple& blocks, const Triple& threads) {
  const std::uint64_t block_size = std::uint64_t{threads[0]} * threads[1] * threads[2];
  return blocks[0] && blocks[1] && blocks[2] && blocks[0] <= INT32_MAX && blocks[1] <= 65535 && blocks[2] <= 65535 &&
         block_size > 0 && block_size <= 1024 && threads[2] <= 64;
}

void run(const CUfunc_st& function, const Triple& blocks, const Triple& threads, std::span<std::byte> parameters) {
  const Image& image = *(last_image() = function.module->image);
  Counts* const counts = state().control.counts;
  const auto find_global = [&](ptx::Bits address) {
    return state().memory.region_at(address, function.module->context->device);
  };
  end_process_on_error([&] { ptx::run(function.program, {blocks, threads, parameters, find_global, counts}); });
  ++state().control.grids_run;
  if (!counts) return;
  ++counts->launches;
  counts->registers = std::max(counts->registers, function.resources.registers);
  counts->spilled = std::max(counts->spilled, image.spilled_bytes);
  counts->local = std::max(counts->local, function.resources.stack_bytes);
}

}  // namespace

/// For tests, which find it with dlsym: the source of the kernel that ran last. Null if the stand-in is disguised.
extern "C" [[gnu::visibility("default")]] const char* kc_standin_last_source() {
  return is_disguised() ? nullptr : last_image() ? last_image()->source.c_str() : "";
}

bool kc_standin_queue_product(CUstream stream, const LibraryWork& work) {
  const auto bytes = [=](const void* address, std::size_t size) {
    return state().memory.on_host(std::bit_cast<std::uint64_t>(address), size, stream->context->device);
  };
  ++state().control.cublas_products;
  return call(Call::InContext, [&] { return stream->add([=] { work(bytes); }); }) == CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* bytes) {
  return call(Call::InContext, [&] {
    std::optional<Image> image = Image::read(static_cast<const char*>(bytes));
    if (!image) return CUDA_ERROR_INVALID_IMAGE;
    if (!image->architecture.ends_with("_90")) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *module = new CUmod_st{{}, current_context(), std::make_shared<const Image>(std::move(*image))};
    ++state().control.modules_loaded;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(Call::Release, [&] {
    require(module->token.use_count() == 1, "a module was unloaded before its launches ran");
    delete module;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(Call::InContext, [&] {
    if (module->image->ptx.find(std::string(".entry ") + name + "(") == std::string::npos) return CUDA_ERROR_NOT_FOUND;
    end_process_on_error([&] { module->functions.push_back({module, ptx::assemble(module->image->ptx, name)}); });
    *function = &module->functions.back();
    if (module->image->resources.contains(name)) (*function)->resources = module->image->resources.at(name);
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  require(attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, "an attribute is not modelled");
  return call(Call::InContext, [&] { *value = static_cast<int>(function->resources.stack_bytes); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned, CUstream stream, void** given, void**) {
  return call(Call::InContext, [&] {
    const Triple blocks{grid_x, grid_y, grid_z}, threads{block_x, block_y, block_z};
    if (!is_within_limits(blocks, threads) || block_x * block_y * block_z > function->program.most_threads)
      return CUDA_ERROR_INVALID_VALUE;
    if (function->module->context != current_context()) return CUDA_ERROR_INVALID_HANDLE;
    if (const CUresult refusal =
            resize_stacks(std::max<std::size_t>(function->resources.stack_bytes, current_context()->stack_bytes)))
      return refusal;
    std::vector<std::byte> parameters(function->program.parameter_bytes);
    for (const auto [offset, size] : function->program.parameters) std::memcpy(&parameters[offset], *given++, size);
    ++state().control.grids_queued;
    return stream->add([=, token = function->module->token]() mutable { run(*function, blocks, threads, parameters); });
  });
}
