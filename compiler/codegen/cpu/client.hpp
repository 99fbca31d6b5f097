// Calling libkernelc-native, for the cpu device and for `kernelc emit asm`. Nothing here needs LLVM.
#pragma once
#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <utility>

#include "compiler/codegen/cpu/interface.hpp"

namespace kc::native {

/// Loads the library at `path` and returns its reply. Throws a LoadError if it does not load, and a CompileError if it
/// refuses the request.
template <class LoadError, class CompileError>
std::string compile_with(const std::filesystem::path& path, CompileRequest request) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  void* entry = library ? dlsym(library, "kernelc_native_compile") : nullptr;
  if (!entry) throw LoadError(std::string("cannot load the cpu device's compiler: ") + dlerror());
  std::pair<bool, std::string> reply;
  request.context = &reply;
  request.reply = [](void* context, bool succeeded, const char* bytes, std::size_t size) {
    *static_cast<decltype(reply)*>(context) = {succeeded, {bytes, size}};
  };
  reinterpret_cast<decltype(&kernelc_native_compile)>(entry)(&request);
  if (!reply.first) throw CompileError(reply.second);
  return std::move(reply.second);
}

}  // namespace kc::native
