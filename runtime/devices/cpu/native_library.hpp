// libkernelc-native, which brings in LLVM, and so is loaded only when something must be compiled.
#pragma once
#include <filesystem>

#include "compiler/codegen/cpu/interface.hpp"

namespace kc::runtime::cpu {

class NativeLibrary {
 public:
  /// Throws a DeviceError if the library or its LLVM is not there.
  NativeLibrary();

  /// Tells one build of the library, and one CPU, from another.
  const std::string& target() const { return target_; }

  /// The image.
  std::string compile(native::CompileRequest request) const;

 private:
  std::filesystem::path path_;
  std::string target_;
};

}  // namespace kc::runtime::cpu
