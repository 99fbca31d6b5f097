#include <fmt/core.h>

#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {

Refusal::Refusal(Cause why, const ir::Location& at, const std::string& message)
    : std::runtime_error(at ? fmt::format("{}:{}: {}", at->file, at->line, message) : message),
      cause(why),
      where(at),
      reason(message) {}

}  // namespace kc::transforms
