#include "runtime/devices/cpu/native_library.hpp"

#include <cpuid.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <kernelc/errors.hpp>

#include "compiler/codegen/cpu/client.hpp"

namespace kc::runtime::cpu {
namespace {

namespace fs = std::filesystem;

std::array<unsigned, 4> cpuid(unsigned leaf, unsigned subleaf = 0) {
  std::array<unsigned, 4> r{};
  __get_cpuid_count(leaf, subleaf, &r[0], &r[1], &r[2], &r[3]);  // NOLINT(readability-container-data-pointer)
  return r;
}

/// The model and its features, without the fields that differ between cores.
std::string cpu_identity() {
  const auto basic = cpuid(1), extended = cpuid(7), vendor = cpuid(0x80000001);
  const std::array words{basic[0],    basic[2],       basic[3],  extended[1], extended[2],
                         extended[3], cpuid(7, 1)[0], vendor[2], vendor[3],   cpuid(0xD)[1]};
  const char* chosen = std::getenv("KERNELC_CPU");
  return fmt::format("{:x} {}", fmt::join(words, " "), chosen ? chosen : "");
}

std::string file_identity(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  const auto time = fs::last_write_time(path, error);
  if (error) throw DeviceError(fmt::format("{} is missing", path.string()));
  return fmt::format("{} {}", size, time.time_since_epoch().count());
}

}  // namespace

std::string cpu_name() {
  const std::array parts{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), std::array<unsigned, 4>{}};
  std::string name = reinterpret_cast<const char*>(parts.data());
  return name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
}

NativeLibrary::NativeLibrary() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&cpu_name), &own);
  path_ = fs::absolute(own.dli_fname).replace_filename("libkernelc-native.so");
  const std::string library = file_identity(path_);
  target_ = fmt::format("cpu {} {} {} glibc {}", cpu_identity(), library, file_identity(KERNELC_LLVM_LIBRARY),
                        gnu_get_libc_version());
}

std::string NativeLibrary::compile(native::CompileRequest request) const {
  return native::compile_with<DeviceError, CompileError>(path_, request);
}

}  // namespace kc::runtime::cpu
