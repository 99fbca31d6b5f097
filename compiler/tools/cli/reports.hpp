// Diagnostics as JSON. docs/cli.md describes the forms.
#pragma once
#include <llvm/Support/JSON.h>

#include "compiler/frontend/frontend.hpp"

namespace kc::cli {

/// JSON holds only UTF-8, which a source or a path need not be.
std::string as_utf8(std::string_view text);

std::string uri_of(std::string_view path);

llvm::json::Value json_report(const std::vector<frontend::Message>& messages);
llvm::json::Value sarif_report(const std::vector<frontend::Message>& messages);

}  // namespace kc::cli
