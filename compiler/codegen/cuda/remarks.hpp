#pragma once
#include "compiler/codegen/cuda/tuned.hpp"

namespace kc::cuda {

/// What KERNELC_LOG=remarks prints about a body from tune(). One that is not proved has every check.
std::string remarks_on(const ir::Module& body, const Tuned& tuned, bool is_proved);

}  // namespace kc::cuda
