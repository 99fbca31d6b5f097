#include "runtime/devices/cpu/native_library.hpp"

#include <fmt/format.h>
#include <kernelc/errors.hpp>

#include "compiler/codegen/cpu/client.hpp"
#include "runtime/system/machine.hpp"
#include "runtime/system/program_image.hpp"

namespace kc::runtime::cpu {
namespace {

namespace fs = std::filesystem;

std::string file_identity(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  const auto time = fs::last_write_time(path, error);
  if (error) throw DeviceError(fmt::format("{} is missing", path.string()));
  return fmt::format("{} {}", size, time.time_since_epoch().count());
}

}  // namespace

NativeLibrary::NativeLibrary() {
  path_ = own_library_folder() / "libkernelc-native.so";
  const std::string library = file_identity(path_);
  target_ =
      fmt::format("cpu {} {} {} {}", cpu_identity(), library, file_identity(KERNELC_LLVM_LIBRARY), c_library_version());
}

std::string NativeLibrary::compile(native::CompileRequest request) const {
  return native::compile_with<DeviceError, CompileError>(path_, request);
}

}  // namespace kc::runtime::cpu
