// Where Clang 19 and 22 keep the driver's table of options.
#pragma once
#include <llvm/Config/llvm-config.h>

#if LLVM_VERSION_MAJOR >= 22
#include <clang/Options/Options.h>

namespace kc::versions {
namespace driver = clang;
}
#else
#include <clang/Driver/Options.h>

namespace kc::versions {
namespace driver = clang::driver;
}
#endif
