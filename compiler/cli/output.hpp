// The files that commands write.
#pragma once
#include "compiler/cli/commands.hpp"

namespace kc::cli {

/// Throws a Failure if `output` is the same file as one of the inputs.
void refuse_to_overwrite(const Arguments& flags, const std::string& output);

/// Writes the whole file or leaves what was there. "-" is standard output.
void write_output(const std::string& path, std::string_view bytes);

}  // namespace kc::cli
