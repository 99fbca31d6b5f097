#pragma once
#include <string_view>

#include "compiler/codegen/cpu/interface.hpp"

namespace kc::runtime::cpu {

/// Machine code from libkernelc-native or from the cache, loaded and ready to run.
class Image {
 public:
  /// With a `name`, the code is announced to perf.
  explicit Image(std::string_view bytes, const std::string& name = {});

  const native::ImageHeader& header() const { return header_; }
  native::EntryPoint entry() const { return reinterpret_cast<native::EntryPoint>(code_.get() + header_.entry); }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(char* code) const;
  };

  native::ImageHeader header_{};
  std::unique_ptr<char, Unmap> code_{nullptr, {0}};
};

}  // namespace kc::runtime::cpu
