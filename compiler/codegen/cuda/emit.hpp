// From a specialised module to CUDA C++ that needs no header.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/cuda/tuned.hpp"

namespace kc::cuda {

struct Options {
  bool fast_math = false;
  bool disjoint = false;         ///< No array that the kernel writes overlaps another of its arrays.
  std::string entry = "kernel";  ///< Any text: entry_name() makes an identifier of it.
  bool line_info = false;        ///< Places are given by #line directives, and not in comments.
  Tuned tuned = {};
  std::string remark = {};  ///< For the comment on top.
};

struct NamedBody {
  const ir::Module* body;
  Options options;
};

/// Requires a module from schedule::specialise, schedule::prove or tune(). mapping_of() says how to launch the result.
std::string emit_source(const ir::Module& body, const Options& options);

/// One file with a __global__ function for each body. A name that is taken gets a number.
std::string emit_source(std::span<const NamedBody> bodies);

/// The name of the __global__ function, given Options::entry.
std::string entry_name(std::string_view wish);

/// The module's arguments that its __global__ function takes, in order. A LaunchParameter follows them.
std::vector<std::size_t> parameters_of(const ir::Module& body, const Tuned& tuned = {});

}  // namespace kc::cuda
