#pragma once
#include <llvm/Support/MemoryBuffer.h>

#include "compiler/codegen/cpu/interface.hpp"

namespace kc::native {

/// Links an object with ORC, and lifts the result out as an image. `header` has the fields that describe the body.
std::string link_image(std::unique_ptr<llvm::MemoryBuffer> object, const char* entry, ImageHeader header);

}  // namespace kc::native
