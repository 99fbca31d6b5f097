// The files that commands write.
#pragma once
#include "compiler/tools/cli/flags.hpp"

namespace kc::cli {

/// Gives the errno, or 0.
int write_all(int descriptor, std::string_view bytes);

/// Throws a Failure if `output` is the same file as one of the inputs.
void refuse_to_overwrite(const CommandLine& line, const std::string& output);

/// Writes the whole file or leaves what was there. "-" is standard output.
void write_output(const std::string& path, std::string_view bytes);

}  // namespace kc::cli
