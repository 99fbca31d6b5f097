// The steps that follow LLVM's own passes.
#pragma once
#include <llvm/IR/Function.h>
#include <llvm/Support/MemoryBuffer.h>

#include "compiler/codegen/cpu/interface.hpp"

namespace kc::native {

/// Before AVX-512, a comparison gives a word for each lane. LLVM packs a vector of bits into bytes wherever it crosses
/// a block or spans several registers, and unpacks it for each use. This rewrites such masks as the words, one register
/// of `width` lanes at a time. It must come last, since instcombine would undo it.
void keep_masks_as_words(llvm::Function& function, unsigned width);

/// Links an object with ORC, and lifts the result out as an image. `header` has the fields that describe the body.
std::string link_image(std::unique_ptr<llvm::MemoryBuffer> object, const char* entry, ImageHeader header);

}  // namespace kc::native
