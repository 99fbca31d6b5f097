// What the runtime says on standard error.
#pragma once
#include <string>
#include <string_view>

#include "compiler/ir/log_topics.hpp"
#include "compiler/ir/module.hpp"

namespace kc::runtime {

/// Writes "kernelc: " and the line, in one piece.
void say(std::string_view line) noexcept;

/// KERNELC_LOG as it was when the runtime was first used.
const ir::LogTopics& log_topics();

/// Whether they are logged or traced. If not, no description of them is formatted.
bool observes_launches();
bool observes_copies();

/// As in "'blur' (app.cpp:12)".
std::string describe_kernel(std::string_view name, const ir::Module& module);

/// As in "'weights'". What generate and reduce write has no name in the program, and is "the result".
std::string describe_argument(const ir::Argument& argument);

}  // namespace kc::runtime
