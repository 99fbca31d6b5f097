// The stand-in's modules and launches.
#include <elf.h>

#include <array>
#include <cstring>
#include <list>

#include "tests/runtime/devices/cuda/standin/host_kernel.hpp"
#include "tests/runtime/devices/cuda/standin/state.hpp"

using namespace kc::standin;

struct CUfunc_st {
  CUmodule module;
  HostKernel kernel;
};

struct CUmod_st : Counted {
  CUcontext context;
  std::string source;
  std::size_t stack_bytes;
  std::list<CUfunc_st> functions = {};
  std::shared_ptr<int> token = std::make_shared<int>();  ///< Shared by each launch that is queued or in a graph.
};

namespace {

using Triple = std::array<unsigned, 3>;
using Parameters = std::vector<std::vector<std::uint64_t>>;

/// What follows the marker, which stands just past the cubin's last table.
std::string_view trailer_of(const char* image) {
  constexpr std::size_t slack = 64;
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  const std::size_t end = std::max(header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize,
                                   header.e_phoff + std::size_t{header.e_phnum} * header.e_phentsize);
  const std::size_t at = std::string_view(image + end, slack).find(source_marker);
  require(at != std::string_view::npos, "a cubin did not come from the stand-in NVRTC");
  return image + end + at + source_marker.size();
}

/// The largest stack that ptxas has noted in the cubin's section .nv.info.
std::size_t stack_bytes_of(const char* image) {
  const auto read = [&]<class T>(T value, std::size_t at) {
    return std::memcpy(&value, image + at, sizeof value), value;
  };
  const auto header = read(Elf64_Ehdr{}, 0);
  const auto section = [&](std::size_t i) { return read(Elf64_Shdr{}, header.e_shoff + i * header.e_shentsize); };
  constexpr char has_length = 4, min_stack_size = 0x12;
  std::uint32_t largest = 0;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    if (std::string_view(image + section(header.e_shstrndx).sh_offset + section(i).sh_name) != ".nv.info") continue;
    // An entry has a format, a kind and a length. A size follows the number of its function.
    for (std::size_t at = section(i).sh_offset; at < section(i).sh_offset + section(i).sh_size;) {
      if (image[at + 1] == min_stack_size) largest = std::max(largest, read(std::uint32_t{}, at + 8));
      at += 4 + (image[at] == has_length ? read(std::uint16_t{}, at + 2) : 0);
    }
  }
  return largest;
}

bool is_within_limits(const Triple& blocks, const Triple& threads) {
  const std::uint64_t block_size = std::uint64_t{threads[0]} * threads[1] * threads[2];
  return blocks[0] && blocks[1] && blocks[2] && blocks[0] <= INT32_MAX && blocks[1] <= 65535 && blocks[2] <= 65535 &&
         block_size > 0 && block_size <= 1024 && threads[2] <= 64;
}

void run(const CUfunc_st& function, const Triple& blocks, const Triple& threads, Parameters& parameters) {
  const int* size = function.kernel.parameter_sizes();
  std::vector<void*> pointers;
  for (std::vector<std::uint64_t>& words : parameters) {
    if (*size++ < 0 && words[0] != 0)
      words[0] = reinterpret_cast<std::uint64_t>(state().memory.on_host(words[0], 1, function.module->context->device));
    pointers.push_back(words.data());
  }
  try {
    function.kernel.run(blocks.data(), threads.data(), pointers.data());
  } catch (const Divergence& divergence) {
    require(false, divergence.what());
  }
  ++state().control.grids_run;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call(Call::InContext, [&] {
    const char* bytes = static_cast<const char*>(image);
    const bool is_ptx = std::string_view(bytes).find("\n.target ") != std::string_view::npos;
    if (!is_ptx && std::memcmp(image, ELFMAG, SELFMAG) != 0) return CUDA_ERROR_INVALID_IMAGE;
    const std::string_view arch = is_ptx ? "compute_90\n" : "sm_90\n";
    const std::string_view trailer = is_ptx ? bytes + std::strlen(bytes) + 1 + source_marker.size() : trailer_of(bytes);
    if (!trailer.starts_with(arch)) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *module = new CUmod_st{
        {}, current_context(), std::string(trailer.substr(arch.size())), is_ptx ? 0 : stack_bytes_of(bytes)};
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
    if (module->source.find(std::string(" ") + name + "(") == std::string::npos) return CUDA_ERROR_NOT_FOUND;
    module->functions.push_back({module, compile_for_host(module->source, name)});
    *function = &module->functions.back();
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  require(attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, "an attribute is not modelled");
  return call(Call::InContext, [&] { *value = static_cast<int>(function->module->stack_bytes); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned, CUstream stream, void** given, void**) {
  return call(Call::InContext, [&] {
    const Triple blocks{grid_x, grid_y, grid_z}, threads{block_x, block_y, block_z};
    if (!is_within_limits(blocks, threads)) return CUDA_ERROR_INVALID_VALUE;
    if (function->module->context != current_context()) return CUDA_ERROR_INVALID_HANDLE;
    if (const CUresult refusal = resize_stacks(std::max(function->module->stack_bytes, current_context()->stack_bytes)))
      return refusal;
    Parameters parameters;
    for (const int* size = function->kernel.parameter_sizes(); *size != 0; ++size)
      std::memcpy(parameters.emplace_back((std::abs(*size) + 7) / 8).data(), *given++, std::abs(*size));
    ++state().control.grids_queued;
    return stream->add([=, token = function->module->token]() mutable { run(*function, blocks, threads, parameters); });
  });
}
