// Which specialisations of a kernel `emit` and `module` compile ahead of any launch.
#pragma once
#include "compiler/schedule/lower.hpp"
#include "compiler/tools/cli/commands.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::cli {

/// The values given for each Const, by its name.
using Constants = std::map<std::string, std::vector<std::string>>;

/// Removes each `--const NAME=VALUE[,VALUE...]`.
Constants take_constants(Arguments& arguments);

/// Removes each `--arch NAME[,NAME...]`, and gives the names without repeats.
std::vector<std::string> take_architectures(Arguments& arguments);

/// Throws a Failure if the Const `name`, of that type, cannot have the value.
ir::Bits constant_bits(const std::string& name, ir::Type type, const std::string& text);

/// Binds the stride of each array's last axis to 1.
void bind_last_strides(const ir::Module& kernel, transforms::Bindings& bindings);

/// Throws a Failure, which names the Consts that are missing.
void specialise_or_fail(const schedule::SpecialisedKernel& specialised);

}  // namespace kc::cli
