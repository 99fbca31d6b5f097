// LLVM and NVRTC are loaded late, so their statics are destroyed before the program's, whose destructors may launch.
// From that point of exit on, every launch runs on the interpreter.
#pragma once
#include "runtime/system/classic_locale.hpp"

namespace kc::runtime {

/// Held while a back end's compiler may be at work.
class Compiling {
 public:
  Compiling();
  Compiling(const Compiling&) = delete;
  Compiling& operator=(const Compiling&) = delete;
  ~Compiling();

 private:
  ClassicLocale locale_;
};

}  // namespace kc::runtime
