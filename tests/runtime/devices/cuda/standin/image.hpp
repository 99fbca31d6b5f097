// What the stand-in driver reads from a cubin or from PTX.
#pragma once
#include <optional>
#include <string>

namespace kc::standin {

struct Image {
  std::string architecture, source, ptx;
  long registers = 0, spilled_bytes = 0, stack_bytes = 0;  ///< Known only for a cubin.

  /// Nothing if it is neither. It must come from the stand-in NVRTC.
  static std::optional<Image> read(const char* bytes);
};

}  // namespace kc::standin
