// The IR as text: what kernelc embeds in objects, what `emit ir` shows, and what tests compare. See docs/ir.md.
#pragma once
#include <stdexcept>
#include <string>
#include <string_view>

#include "compiler/ir/module.hpp"

namespace kc::ir {

enum class Detail : std::uint8_t {
  Code,  ///< The functions alone, without variables' names and locations.
  Full,
};

std::string print(const Module& module, Detail detail = Detail::Full);

struct ParseError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Reads what print() writes, and verifies it. Throws ParseError.
Module parse(std::string_view text);

/// `text` in double quotes, with quotes, backslashes and control characters as `\` and two hex digits.
std::string quote(std::string_view text);

}  // namespace kc::ir
