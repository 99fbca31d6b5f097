// A reference to an array's element brings the whole buffer from a GPU, since `&a[0]` may be used for all of it. Most
// references, as in `a[0] > 0` or `a[i] = 1`, are only read or written, and those need just their own bytes.
#pragma once
#include <llvm/IR/Module.h>

namespace kc::frontend {

/// Redirects each lookup whose reference does not escape to a copy of the lookup that acquires only the element.
void narrow_element_accesses(llvm::Module& module);

}  // namespace kc::frontend
