// The functions of a file that `kernelc module` packs.
#pragma once
#include <kernelc/module.hpp>

#include <set>

#include "compiler/ir/module.hpp"

namespace kc::frontend {

struct PackedFunction {
  kc::Module::Function signature;
  bool takes_options = false;
  ir::Module host;                   ///< The function itself, which calls each ir::Service that it needs.
  std::vector<std::string> kernels;  ///< As text, by the numbers that `host` gives them.
};

struct Packing {
  std::set<std::string> wanted;  ///< If empty, all that launch and that other files can call.
  std::vector<PackedFunction> functions;
};

}  // namespace kc::frontend
