// What the stand-in driver reads from a cubin or from PTX.
#pragma once
#include <map>
#include <optional>
#include <string>

namespace kc::standin {

struct Resources {
  long registers = 0, stack_bytes = 0;
};

struct Image {
  std::string architecture, source, ptx;

  // Known only for a cubin.
  long spilled_bytes = 0;
  std::map<std::string, Resources> resources = {};  ///< By function.

  /// Nothing if it is neither. It must come from the stand-in NVRTC.
  static std::optional<Image> read(const char* bytes);
};

}  // namespace kc::standin
