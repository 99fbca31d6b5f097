#include "tests/runtime/devices/cuda/standin/image.hpp"

#include <elf.h>
#include <nvrtc.h>

#include <cstring>
#include <sstream>

#include "runtime/devices/cuda/nvrtc.hpp"
#include "tests/runtime/devices/cuda/standin/control.hpp"
#include "tests/runtime/devices/cuda/standin/memory.hpp"

namespace kc::standin {
namespace {

/// What follows the marker, which stands just past the cubin's last table.
std::string_view trailer_of(const char* image) {
  constexpr std::size_t slack = 64;
  const std::size_t end = size_of_cubin(image);
  const std::size_t at = std::string_view(image + end, slack).find(source_marker);
  require(at != std::string_view::npos, "a cubin did not come from the stand-in NVRTC");
  return image + end + at + source_marker.size();
}

/// What ptxas has noted of each function in the cubin's section .nv.info.
std::map<std::string, Resources> resources_of(const char* image) {
  const auto read = [&]<class T>(T value, std::size_t at) {
    return std::memcpy(&value, image + at, sizeof value), value;
  };
  const auto header = read(Elf64_Ehdr{}, 0);
  const auto section = [&](std::size_t i) { return read(Elf64_Shdr{}, header.e_shoff + i * header.e_shentsize); };
  constexpr char has_length = 4, min_stack_size = 0x12, register_count = 0x2F;
  std::map<std::string, Resources> found;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    if (std::string_view(image + section(header.e_shstrndx).sh_offset + section(i).sh_name) != ".nv.info") continue;
    // An entry has a format, a kind and a length. A value follows the symbol number of its function.
    for (std::size_t at = section(i).sh_offset; at < section(i).sh_offset + section(i).sh_size;) {
      if (image[at + 1] == min_stack_size || image[at + 1] == register_count) {
        const Elf64_Shdr symbols = section(section(i).sh_link);
        const auto symbol = read(Elf64_Sym{}, symbols.sh_offset + read(std::uint32_t{}, at + 4) * sizeof(Elf64_Sym));
        Resources& own = found[image + section(symbols.sh_link).sh_offset + symbol.st_name];
        (image[at + 1] == min_stack_size ? own.stack_bytes : own.registers) = read(std::uint32_t{}, at + 8);
      }
      at += 4 + (image[at] == has_length ? read(std::uint16_t{}, at + 2) : 0);
    }
  }
  return found;
}

/// The released module files that the tests keep have only the source behind each cubin. Its comment gives the options.
std::string compile_again(const std::string& source) {
  static void* const library = dlopen(STANDIN_NVRTC, RTLD_NOW | RTLD_NODELETE);
  require(library, "the stand-in NVRTC cannot be opened");
#define NVRTC(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
  std::vector options{"--gpu-architecture=compute_90", "--std=c++17",
                      source.find("--use_fast_math") == std::string::npos ? "--fmad=false" : "--use_fast_math"};
  int major = 0, minor = 0;
  NVRTC(nvrtcVersion)(&major, &minor);
  // Its cache would call cuInit, while the driver is locked.
  if (runtime::cuda::nvrtc_has_cache(major, minor)) options.push_back("--no-cache");
  nvrtcProgram program = nullptr;
  NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  require(NVRTC(nvrtcCompileProgram)(program, std::ssize(options), options.data()) == NVRTC_SUCCESS,
          "NVRTC refused a cubin's source");
  std::size_t size = 0;
  NVRTC(nvrtcGetPTXSize)(program, &size);
  std::string ptx(size, '\0');
  NVRTC(nvrtcGetPTX)(program, ptx.data());
  NVRTC(nvrtcDestroyProgram)(&program);
#undef NVRTC
  return ptx.substr(0, ptx.find('\0'));
}

}  // namespace

std::optional<Image> Image::read(const char* bytes) {
  const bool is_ptx = std::strstr(bytes, "\n.target ");
  if (!is_ptx && std::memcmp(bytes, ELFMAG, SELFMAG) != 0) return std::nullopt;
  const std::string_view trailer = is_ptx ? bytes + std::strlen(bytes) + 1 + source_marker.size() : trailer_of(bytes);
  const std::size_t line_end = trailer.find('\n');
  Image image{.architecture = "", .source = std::string(trailer.substr(line_end + 1)), .ptx = ""};
  std::istringstream line{std::string(trailer.substr(0, line_end))};
  const bool has_ptx = static_cast<bool>(line >> image.architecture >> image.spilled_bytes);
  image.ptx = has_ptx ? trailer.data() + trailer.size() + 1 : compile_again(image.source);
  if (!is_ptx) image.resources = resources_of(bytes);
  return image;
}

}  // namespace kc::standin
