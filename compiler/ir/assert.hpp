// Our own mistakes, as opposed to the user's.
#pragma once
#include <stdexcept>
#include <string>

namespace kc::ir {

/// A bug in kernelc. The command line and the runtime report it as one.
struct InternalError : std::logic_error {
  using std::logic_error::logic_error;
};

[[noreturn]] void internal_error(const std::string& what, const char* file, int line);

}  // namespace kc::ir

#define KC_ASSERT(condition) ((condition) ? void() : ::kc::ir::internal_error(#condition, __FILE_NAME__, __LINE__))
#define KC_UNREACHABLE(what) ::kc::ir::internal_error(what, __FILE_NAME__, __LINE__)
