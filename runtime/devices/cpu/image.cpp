#include "runtime/devices/cpu/image.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <kernelc/errors.hpp>

#include <algorithm>
#include <cstring>

#include "compiler/ir/bytes.hpp"
#include "runtime/core/fault.hpp"
#include "runtime/devices/host/print.hpp"
#include "runtime/system/perf.hpp"

namespace kc::runtime::cpu {
namespace {

/// By library, not globally: the program may have a function of its own with the same name.
char* find_symbol(const char* name) {
  if (name == native::print_symbol) return reinterpret_cast<char*>(&print_from_kernel);
  if (name == native::pause_symbol) return reinterpret_cast<char*>(&FirstFault::pause);
  // The library's own lgamma would race for a global. These ignore their second parameter.
  const ir::MathFunction& gamma = *std::ranges::find(ir::math_functions(), "lgamma", &ir::MathFunction::name);
  if (name == std::string_view("lgammaf")) return reinterpret_cast<char*>(gamma.f32);
  if (name == std::string_view("lgamma")) return reinterpret_cast<char*>(gamma.f64);
  for (const char* library : {"libm.so.6", native::vector_maths_library, "libgcc_s.so.1"})
    if (void* handle = dlopen(library, RTLD_LAZY))
      if (void* address = dlsym(handle, name)) return static_cast<char*>(address);
  throw DeviceError(fmt::format("a kernel needs '{}', which the C library lacks", name));
}

}  // namespace

void Image::Unmap::operator()(char* code) const { munmap(code, size); }

Image::Image(std::string_view bytes, const std::string& name) {
  std::memcpy(&header_, bytes.data(), sizeof header_);
  const std::size_t size = header_.code_size;
  const std::size_t start = sizeof header_ + header_.relocations * sizeof(native::Relocation);
  KC_ASSERT(bytes.size() >= start + size);
  const auto fail = [] {
    throw DeviceError(fmt::format("cannot load a kernel's machine code: {}", std::strerror(errno)));
  };
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail();
  code_ = {static_cast<char*>(memory), {size}};
  bytes.copy(code_.get(), size, start);
  for (std::size_t i = 0; i < header_.relocations; ++i) {
    native::Relocation relocation{};
    std::memcpy(&relocation, bytes.data() + sizeof header_ + i * sizeof relocation, sizeof relocation);
    const char* target =
        (relocation.symbol[0] ? find_symbol(relocation.symbol.data()) : code_.get()) + relocation.addend;
    std::memcpy(code_.get() + relocation.offset, static_cast<const void*>(&target), sizeof target);
  }
  if (mprotect(memory, size, PROT_READ | PROT_EXEC) != 0) fail();
  if (name.empty()) return;

  std::vector<CodeLine> lines;
  for (ir::ByteReader in{bytes.substr(start + size)}; !in.rest.empty();)
    lines.push_back({in.number(), in.number(), in.text()});
  announce_to_perf(name, {code_.get() + header_.entry, lines.empty() ? size - header_.entry : lines.back().offset},
                   lines);
}

}  // namespace kc::runtime::cpu
