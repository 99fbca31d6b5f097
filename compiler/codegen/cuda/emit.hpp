// From a specialised module to CUDA C++ that needs no header.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/cuda/launch_shape.hpp"

namespace kc::cuda {

struct SourceOptions {
  bool fast_math = false;
  bool disjoint = false;         ///< No array that the kernel writes overlaps another of its arrays.
  std::string entry = "kernel";  ///< Any text: entry_name() makes an identifier of it.
  bool line_info = false;        ///< Places are given by #line directives, and not in comments.
  std::string remark = {};       ///< For the comment on top.
};

struct NamedKernel {
  const ir::Module* body;
  SourceOptions options;
};

/// Requires a specialised module, as from schedule::lower. describe_launch() says how to launch the result.
std::string emit_source(const ir::Module& body, const SourceOptions& options);

/// One file with a __global__ function for each body. A name that is taken gets a number.
std::string emit_source(std::span<const NamedKernel> bodies);

/// The name of the __global__ function, given SourceOptions::entry.
std::string entry_name(std::string_view wish);

LaunchRecord describe_launch(const ir::Module& body);

}  // namespace kc::cuda
