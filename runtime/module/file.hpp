// The bytes of a module. docs/modules.md gives the format, of which every version must stay readable.
#pragma once
#include <kernelc/module.hpp>

#include "runtime/core/specialisation.hpp"

namespace kc::runtime {

/// Whether a value can have this kind with this size.
bool is_possible(Module::Element element);

struct ModuleFile {
  static constexpr std::uint32_t format_version = 1;

  /// Raise this if the IR's text or meaning changes other than by addition, and have read() bring the older up to date.
  static constexpr std::uint32_t ir_version = 1;

  static constexpr std::size_t header_size = 52, max_size = std::size_t{1} << 30;

  struct StoredKernel {
    std::string code;
    std::vector<PrebuiltCode> prebuilt = {};
  };

  struct StoredFunction {
    Module::Function signature;
    bool takes_options = false;
    std::string code;
    std::vector<std::size_t> kernels;  ///< The file's numbers for those that `code` launches.
  };

  std::vector<StoredKernel> kernels;
  std::vector<StoredFunction> functions;

  std::string write() const;

  // Each of these throws a ModuleError that goes on from the file's name: "is damaged: ...".

  /// The size that the first `header_size` bytes give for the whole, which is at most `max_size`.
  static std::size_t size_in(std::string_view header);
  static ModuleFile read(std::string_view bytes);
  [[noreturn]] static void refuse_as_damaged(std::string_view why);
};

}  // namespace kc::runtime
