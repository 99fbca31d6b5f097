// The arguments that code gains most from knowing, if they are small.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::analysis {

struct Settings {
  std::vector<std::size_t> arguments;  ///< The integers that bound a loop or divide, by rising number.
  int loop_depth = 0;
};

Settings find_settings(const ir::Module& module);

}  // namespace kc::analysis
