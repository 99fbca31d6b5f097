// The text of each value in one function.
#pragma once
#include "compiler/codegen/cuda/call_graph.hpp"
#include "compiler/codegen/cuda/emit.hpp"
#include "compiler/codegen/cuda/names.hpp"
#include "compiler/codegen/cuda/placement.hpp"

namespace kc::cuda {

/// What the functions of one kernel share.
struct KernelScope {
  const ir::Module& module;
  const SourceOptions& options;
  Prelude& prelude;
  Memory memory{module};
  CallGraph graph{module};
  std::map<const ir::Node*, std::int64_t> sites = ir::fault_sites(module);
  Names names = {};  ///< Holds the names below.
  std::string launch = {}, thread = {};
  std::vector<std::string> arguments = {}, globals = {}, functions = {}, indices = {}, thread_indices = {};

  /// Whether the statements of this function stand in the __global__ one.
  bool is_in_kernel(std::size_t function) const { return function == 0 && !graph.calls_entry; }
};

class ValueWriter {
 public:
  ValueWriter(const KernelScope& kernel, const ir::Function& function);

  const Placement& placement() const { return placement_; }

  /// Gives `value` a variable, and returns its name.
  const std::string& declare(ScaledValue value);

  void alias(ScaledValue value, std::string text) { variables_[value] = std::move(text); }
  std::string take_name(std::string_view wish) { return names_.take(wish); }

  /// The variable that holds `value`, or else its computation.
  Expression use(ScaledValue value) const;

  /// Of a Pure node or an access to memory.
  Expression computation(ScaledValue value) const;

  std::vector<Expression> operands(const ir::Node& node) const { return use_all(placement_.operands({&node})); }

 private:
  std::vector<Expression> use_all(const std::vector<ScaledValue>& values) const;
  Expression name_of(ScaledValue value) const;
  Expression index(const ir::Node& leaf) const;

  const KernelScope& kernel_;
  bool is_in_kernel_;
  Placement placement_;
  Names names_;
  std::map<ScaledValue, std::string> variables_;
  std::set<const ir::Node*> seen_as_bits_;  ///< The floats that something other than arithmetic uses.
};

}  // namespace kc::cuda
